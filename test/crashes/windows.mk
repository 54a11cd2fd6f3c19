# How to build a Windows program with a PDB, and a Wine prefix to run it in.

cpu = $(if $(findstring $(OUT)/x64,$@),x86_64,i686)
library = /usr/$(cpu)-w64-mingw32/lib/lib$1.a
libraries = $(call library,kernel32) $(call library,ucrtbase)
wine = env -i PATH="$(PATH)" USER=user LC_ALL=C.UTF-8 WINEPREFIX="$(abspath $(OUT))/prefix" WINEDEBUG=-all \
	WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe=d' timeout 300
compile = clang-19 --target=$(cpu)-pc-windows-msvc -std=c++20 -g -gcodeview -fstandalone-debug -fno-builtin \
	-fms-extensions -funwind-tables -I../crashes -c
link = lld-link-19 /safeseh:no /debug /opt:ref,noicf /subsystem:console /pdbaltpath:%_PDB%

.SECONDARY:
.SECONDEXPANSION:
.DELETE_ON_ERROR:

# Wine's services outlive a program, and would keep a pipe to the caller open.
$(OUT)/prefix/ready:
	mkdir -p $(@D)
	($(wine) wineboot --init && $(wine) wine winecfg -v win10) >$@.log 2>&1
	touch $@
