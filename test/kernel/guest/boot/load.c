// The boot loader. It runs without paging: lays the images out, builds all page tables and starts processor 1.

#include "../layout.h"

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;

#define AT(type, address) (*(type *)(address))

enum { Valid = 1, Writable = 2, User = 4, Used = 0x60, Large = 0x80, Kernel = Valid | Writable | Used };

typedef struct {
  u8 *Memory, *Header;
  u64 Base;
  u32 Size;
} Image;

extern u8 KernelFile[], WidgetFile[], HoardFile[], SprocketFile[], SecureKernelFile[], SkciFile[];
extern u8 RealModeStart[], RealModeEnd[], HypercallStart[], HypercallEnd[], UserStart[], UserEnd[];

u32 BootRoot;
u64 KernelEntry, SecureEntry;

// A reset leaves memory as it is.
static u32 *const BootCount = (u32 *)0x300000;

static void Copy(void *to, const void *from, u32 size) {
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static void Clear(u32 to, u32 size) {
  size /= 4;
  __asm__ volatile("rep stosl" : "+D"(to), "+c"(size) : "a"(0) : "memory");
}

static u8 *Allocate(u32 size) {
  static u32 next = 0x800000;
  Clear(next, size);
  return (u8 *)((next += size) - size);
}

// The entry that maps 2 to the power of `shift` bytes.
static u64 *Entry(u32 root, u64 address, int shift) {
  u64 *table = (u64 *)root;
  for (int level = 39; level > shift; level -= 9) {
    u64 *entry = &table[address >> level & 511];
    if (!*entry) *entry = (u32)Allocate(PAGE) | Kernel | (address >> 63 ? 0 : User);
    table = (u64 *)(u32)(*entry & -PAGE);
  }
  return &table[address >> shift & 511];
}

static void Map(u32 root, u64 address, u8 *memory, u32 size, u32 flags) {
  for (u32 at = 0; at < size; at += PAGE) *Entry(root, address + at, 12) = ((u32)memory + at) | flags;
}

static u8 *MapNew(u32 root, u64 address, u32 flags, const void *start, u32 size) {
  u8 *page = Allocate(PAGE);
  Copy(page, start, size);
  Map(root, address, page, PAGE, flags);
  return page;
}

static u8 *Section(u8 *header, int index) {
  return index < AT(u16, header + 6) ? header + 24 + AT(u16, header + 20) + 40 * index : 0;
}

static u8 *Directory(Image image, int index) { return image.Memory + AT(u32, image.Header + 0x88 + 8 * index); }

static Image LoadImage(u8 *file, u32 root, u32 flags, u32 slide) {
  u8 *header = file + AT(u32, file + 0x3c), *section;
  Image image = {Allocate(AT(u32, header + 0x50)), header, AT(u64, header + 0x30) + slide, AT(u32, header + 0x50)};
  Copy(image.Memory, file, AT(u32, header + 0x54));
  for (int index = 0; (section = Section(header, index)); index++)
    Copy(image.Memory + AT(u32, section + 12), file + AT(u32, section + 20), AT(u32, section + 16));
  AT(u64, image.Memory + (header - file) + 0x30) = image.Base;
  u8 *block = Directory(image, 5);
  for (u8 *end = block + AT(u32, header + 0xb4); block < end; block += AT(u32, block + 4))
    for (u16 *item = (u16 *)(block + 8); (u8 *)item < block + AT(u32, block + 4); item++)
      if (*item >> 12) AT(u64, image.Memory + AT(u32, block) + (*item & 0xfff)) += slide;
  Map(root, image.Base, image.Memory, image.Size, flags);
  return image;
}

static u64 Export(Image image, u8 *name) {
  u8 *exports = Directory(image, 0);
  for (int index = 0;; index++) {
    u8 *own = image.Memory + AT(u32, image.Memory + AT(u32, exports + 32) + 4 * index), *wanted = name;
    while (*own && *own == *wanted) own++, wanted++;
    u16 ordinal = AT(u16, image.Memory + AT(u32, exports + 36) + 2 * index);
    if (*own == *wanted) return image.Base + AT(u32, image.Memory + AT(u32, exports + 28) + 4 * ordinal);
  }
}

static void Bind(Image driver, Image kernel) {
  for (u64 *slot = (u64 *)Directory(driver, 12); *slot; slot++) *slot = Export(kernel, driver.Memory + *slot + 2);
}

// Under KVA shadowing, user mode sees only these sections of the kernel.
static void MapShadow(Image kernel) {
  u8 *section;
  for (int index = 0; (section = Section(kernel.Header, index)); index++) {
    u32 start = AT(u32, section + 12);
    if (section[0] == 'K') Map(SHADOW_ROOT, kernel.Base + start, kernel.Memory + start, AT(u32, section + 8), Kernel);
  }
  for (u64 *pcr = (u64[]){Export(kernel, (u8 *)"KiPcr0"), Export(kernel, (u8 *)"KiPcr1"), 0}; *pcr; pcr++)
    Map(SHADOW_ROOT, *pcr & -PAGE, kernel.Memory + ((*pcr & -PAGE) - kernel.Base), 2 * PAGE, Kernel);
}

static void StartSecondProcessor(void) {
  volatile u32 *command = (u32 *)0xfee00300;
  Copy((void *)0x8000, RealModeStart, RealModeEnd - RealModeStart);
  *command = 0xc4500;
  *command = 0xc4608;
}

void Load(void) {
  static const u32 roots[] = {SYSTEM_ROOT, APP_ROOT, SERVICE_ROOT, SHADOW_ROOT, SECURE_ROOT, 0};
  for (const u32 *root = roots; *root; root++) Clear(*root, PAGE);
  BootRoot = (u32)Allocate(PAGE);

  // As Windows' does, the kernel moves at each boot.
  Image kernel = LoadImage(KernelFile, SYSTEM_ROOT, Kernel, (*BootCount)++ % 64 * 0x200000);
  LoadImage(WidgetFile, SYSTEM_ROOT, Kernel, 0);
  Bind(LoadImage(HoardFile, SYSTEM_ROOT, Kernel, 0), kernel);
  Bind(LoadImage(SprocketFile, SYSTEM_ROOT, Kernel & ~Valid, 0), kernel);
  Image secure = LoadImage(SecureKernelFile, SECURE_ROOT, Kernel, 0);
  LoadImage(SkciFile, SECURE_ROOT, Kernel, 0);
  KernelEntry = kernel.Base + AT(u32, kernel.Header + 0x28);
  SecureEntry = secure.Base + AT(u32, secure.Header + 0x28);

  Map(APP_ROOT, USER_SHARED_DATA, MapNew(SYSTEM_ROOT, SHARED_DATA, Kernel, 0, 0), PAGE, Valid | User);
  Map(SYSTEM_ROOT, LOCAL_APIC, (u8 *)0xfee00000, PAGE, Kernel);
  u8 *code = MapNew(SYSTEM_ROOT, HYPERCALL_PAGE, Kernel, HypercallStart, HypercallEnd - HypercallStart);
  Map(SECURE_ROOT, HYPERCALL_PAGE, code, PAGE, Kernel);
  Map(SECURE_ROOT, VTL_STATES, MapNew(SYSTEM_ROOT, VTL_STATES, Kernel, 0, 0), PAGE, Kernel);
  for (const u32 *root = (u32[]){APP_ROOT, SERVICE_ROOT, BootRoot, 0}; *root; root++)
    Copy((u8 *)*root + PAGE / 2, (u8 *)SYSTEM_ROOT + PAGE / 2, PAGE / 2);

  MapNew(APP_ROOT, USER_CODE, Kernel | User, UserStart, UserEnd - UserStart);
  Copy(MapNew(APP_ROOT, USER_PAGE, Kernel | User, 0, 0) + USER_TEXT % PAGE, "app.exe", 7);
  Copy(MapNew(SERVICE_ROOT, USER_PAGE, Kernel | User, 0, 0) + USER_TEXT % PAGE, "service.exe", 11);
  Copy((u8 *)SHADOW_ROOT, (u8 *)APP_ROOT, PAGE / 2);
  MapShadow(kernel);

  for (const u32 *root = roots; *root; root++)
    if (*root != SHADOW_ROOT) *Entry(*root, PTE_BASE, 39) = *root | Kernel;
  *Entry(BootRoot, 0x400000, 21) = 0x400000 | Kernel | Large;
  StartSecondProcessor();
}
