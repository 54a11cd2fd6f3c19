# Builds the programs that the tests debug: make x64/NAME.exe, x86-O2/NAME.exe or x64/NAME.dll
# Each is left, with its PDB, under target/tmp/live/. Run make under `flock -o Makefile` if others may be running it.

OUT := ../../target/tmp/live
include ../crashes/windows.mk
vpath %.cpp ../crashes

prefix: $(OUT)/prefix/drive_c/windows/system32/bcryptprimitives.dll
.PHONY: prefix

$(filter x%,$(MAKECMDGOALS)): %: $(OUT)/% ;

$(OUT)/%/bcryptprimitives.dll: bcryptprimitives.c | $(OUT)/prefix/ready
	x86_64-w64-mingw32-gcc -shared -o $@ $<

$(OUT)/x64/reference.exe: reference.c
	mkdir -p $(@D)
	x86_64-w64-mingw32-gcc -o $@ $<

$(OUT)/%.obj: $$(notdir $$*).cpp $(wildcard *.h) ../crashes/support.h $(MAKEFILE_LIST)
	mkdir -p $(@D)
	$(compile) $(if $(findstring -O2/,$*),-O2) "$(abspath $<)" -o $@

$(OUT)/%.dll: $(OUT)/%.obj
	$(link) /dll /noentry /out:$@ $< $(libraries)

$(OUT)/%.exe: $(OUT)/%.obj $$(@D)/runtime.obj
	$(link) /entry:mainCRTStartup /out:$@ $^ $(libraries)

# Those that run within or beside the debugger: make x64/mingw/NAME.dll
$(OUT)/x64/mingw/%.dll: %.c
	mkdir -p $(@D)
	x86_64-w64-mingw32-gcc -shared -o $@ $<

$(OUT)/x64/mingw/%.exe: %.c
	mkdir -p $(@D)
	x86_64-w64-mingw32-gcc -o $@ $<

# A WinDbg whose engine pretends to replay, around the real one in the folder that ENGINE names.
$(OUT)/x64/mingw/windbg: $(OUT)/x64/mingw/replayer.dll $(OUT)/x64/mingw/recorder.exe
	rm -rf $@ && mkdir -p $@/ttd
	cp "$$ENGINE"/*.dll $@
	mv $@/dbgeng.dll $@/engine.dll
	cp $< $@/dbgeng.dll
	cp $(word 2,$^) $@/ttd/TTD.exe
	cd $@/ttd && touch TTDReplay.dll TTDReplayCPU.dll TTDAnalyze.dll TTDExt.dll
