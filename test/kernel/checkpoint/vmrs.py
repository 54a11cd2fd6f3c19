"""Writes a Hyper-V checkpoint. It shares no code with the reader."""

import random
import struct
import zlib

PAGE, BLOCK = 0x1000, 0x10_0000
GENERAL = "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15 rip rflags".split()
OBJECTS_PER_TABLE = 227


def write(path, pages, ranges, processors, quirks=()):
    """`pages` are by frame, and the rest of `ranges` is zeros. Each processor has its registers by name, by level."""
    store, prefix = Store(path), "" if "old" in quirks else "savedstate/"
    store.add("configuration/properties/version", 0xC00)
    if "production" not in quirks:
        state = partition_state(processors, vendor=0x10 if "arm64" in quirks else 1)
        if "encrypted" in quirks:
            state = random.Random(1).randbytes(len(state))
        store.add(prefix + "VmVersion", 0xC00)
        store.add(prefix + "savedVM/partition_state", state)
        frames = []
        for index, (start, end) in enumerate(ranges):
            description = struct.pack("<IIQQQ16x", 3, 0, (end - start) // PAGE, len(frames), start // PAGE)
            store.add(f"{prefix}RamMemoryBlock{index}", description)
            frames += range(start // PAGE, end // PAGE)
        for index, start in enumerate(range(0, len(frames), 256)):
            own = frames[start : start + 256]
            if "gap" in quirks and index == 20:
                continue
            if "one record" in quirks and index == 20:
                value = one_record()
            elif pages.keys().isdisjoint(own):
                value = Hole() if "raw" in quirks else struct.pack("<IQII", 0xFFFF_FFFD, 0, 256, 0xFFFF_FFFF)
            else:
                block = b"".join(pages.get(it, bytes(PAGE)) for it in own).ljust(BLOCK, b"\0")
                value = block if "raw" in quirks else records(block)
            store.add(f"{prefix}RamBlock{index}", value)
    store.close(pending=int("pending" in quirks))


def partition_state(processors, vendor):
    def chunk(kind, data):
        return struct.pack("<II8x", kind, len(data)) + data

    chunks = [chunk(0, struct.pack("<III4052x", 0x5054_6475, 0, vendor))]
    chunks += [chunk(0x2000_8000, struct.pack("<B15x", int(level))) for level in max(processors, key=len)]
    for index, levels in enumerate(processors):
        chunks.append(chunk(0x3000_1000, struct.pack("<I12x", index)))
        for level, registers in levels.items():

            def pack(layout, names):
                return b"".join(struct.pack(layout, registers.get(it, 0)) for it in names)

            tables = b"".join(pack("<6xH", [it + "l"]) + pack("<Q", [it + "r"]) for it in ("idt", "gdt"))
            vectors = pack("<Q8x", [f"xmm{it}" for it in range(16)]) + bytes(128)
            chunks += [
                chunk(0x3001_A000, struct.pack("<B15x", int(level))),
                chunk(0x3000_5000, pack("<Q", GENERAL)),
                chunk(0x3000_6000, vectors + pack("<H22x", ["fpcw"]) + pack("<I4x", ["mxcsr"])),
                chunk(0x3000_7000, pack("<Q", "cr0 cr2 cr3 cr4 cr8 efer".split())),
                chunk(0x3000_8000, pack("<Q", "dr0 dr1 dr2 dr3 dr6 dr7".split())),
                chunk(0x3000_9000, pack("<12xH2x", "es cs ss ds fs gs ldtr tr".split()) + bytes(16)),
                chunk(0x3000_A000, tables),
                chunk(0x3000_B000, bytes(96)),
            ]
    body = b"".join(chunks) + chunk(0xF000_0000, b"")
    return struct.pack("<QQQ16x", 24, 24, 40 + len(body)) + body


def records(block):
    """Every third page is cut in two, so that each kind of record is used."""
    out, pages = bytearray(), [block[it : it + PAGE] for it in range(0, BLOCK, PAGE)]
    index = 0
    while index < len(pages):
        page, count = pages[index], 1
        if page == page[:8] * (PAGE // 8):
            while pages[index + count : index + count + 1] == [page]:
                count += 1
            out += struct.pack("<I8s", 0xFFFF_FFFE, page) if count == 1 else struct.pack("<I8sI", 0xFFFF_FFFD, page, count)
        else:
            for part in [page[:1001], page[1001:]] if index % 3 == 0 else [page]:
                stored = min(part, xpress(part), key=len)
                out += struct.pack("<II", 0xFFFF_FFFC, len(part)) if part != page else b""
                out += struct.pack("<I", len(stored)) + stored
        index += count
    return bytes(out + b"\xff" * 4)


def one_record():
    """A whole block of the letter a: a quarter of it as literals, and the rest as one match."""
    rest = struct.pack("<IHBBHI", 0xFFFF_FFFF, 7, 15, 255, 0, BLOCK * 3 // 4 - 3)
    stored = (bytes(4) + b"a" * 32) * (BLOCK // 4 // 32) + rest
    return struct.pack("<III", 0xFFFF_FFFC, BLOCK, len(stored)) + stored + b"\xff" * 4


def xpress(data):
    """Plain LZ77, by section 2.3 of MS-XCA."""
    out, flags, flags_at, nibble_at, seen, at = bytearray(4), [], 0, None, {}, 0

    def close_flags():
        struct.pack_into("<I", out, flags_at, int("".join(flags).ljust(32, "1"), 2))

    while at < len(data):
        start, length = seen.get(data[at : at + 3]), 0
        seen[data[at : at + 3]] = at
        while start is not None and at + length < len(data) and data[start + length] == data[at + length]:
            length += 1
        flags.append("0" if length < 3 else "1")
        if length < 3:
            out.append(data[at])
        else:
            out += struct.pack("<H", (at - start - 1) << 3 | min(length - 3, 7))
        if length >= 10 and nibble_at is None:
            nibble_at = len(out)
            out.append(min(length - 10, 15))
        elif length >= 10:
            out[nibble_at] |= min(length - 10, 15) << 4
            nibble_at = None
        if length >= 25:
            out += bytes([length - 25]) if length < 280 else struct.pack("<BH", 255, length - 3)
        at += length if length >= 3 else 1
        if len(flags) == 32:
            close_flags()
            flags, flags_at = [], len(out)
            out += bytes(4)
    close_flags()
    return bytes(out)


class Hole:
    """A block of zeros that takes no room on disk."""

    def __len__(self):
        return BLOCK


def summed(data, at):
    return data[:at] + struct.pack("<I", zlib.crc32(data)) + data[at + 4 :]


class Store:
    """Key tables lie among the large values, as they come to be needed."""

    def __init__(self, path):
        self.file, self.end = open(path, "wb"), 4 * PAGE
        self.objects, self.tables, self.nodes = [], [], {"": (0, 0)}

    def allocate(self, kind, size):
        offset, size = self.end, -(-size // PAGE) * PAGE
        self.end += size
        self.objects.append((kind, offset, size))
        return offset

    def put(self, offset, data):
        self.file.seek(offset)
        self.file.write(data)

    def add(self, path, value):
        if isinstance(value, int):
            self.add_key(path, 3, 0, struct.pack("<q", value))
        elif len(value) < 2048:
            self.add_key(path, 7, 0, struct.pack("<I", len(value)) + value)
        else:
            offset = self.allocate(3, len(value))
            self.put(offset, b"" if isinstance(value, Hole) else value)
            self.add_key(path, 7, 1, struct.pack("<IQ", len(value), offset))

    def add_key(self, path, kind, flags, data):
        folder, _, name = path.rpartition("/")
        if folder not in self.nodes:
            self.nodes[folder] = self.add_key(folder, 9, 0, bytes(12))
        rest = name.encode() + b"\0" + data
        key = struct.pack("<BBIHIIIB", kind, flags, 21 + len(rest), *self.nodes[folder], 0, 1, len(name) + 1) + rest
        if not self.tables or len(self.tables[-1][1]) + len(key) + 22 > PAGE:
            header = summed(struct.pack("<HHHI", 2, len(self.tables) + 1, 1, 0), 6)
            self.tables.append((self.allocate(2, PAGE), bytearray(header)))
        table = self.tables[-1][1]
        table += summed(key, 12)
        return len(self.tables), len(table) - len(key)

    def close(self, pending):
        for offset, table in self.tables:
            self.put(offset, table + struct.pack("<BBI", 1, 0, PAGE - len(table)))
        offset, objects = 2 * PAGE, self.objects
        while offset:
            own, objects = objects[: OBJECTS_PER_TABLE - 1], objects[OBJECTS_PER_TABLE - 1 :]
            following = self.allocate(1, PAGE) if objects else 0
            own += [(0, 0, 0)] * (OBJECTS_PER_TABLE - 1 - len(own)) + [(1, following, PAGE) if objects else (0, 0, 0)]
            entries = [summed(struct.pack("<BIQIB", kind, 0, at, size, kind != 0), 1) for kind, at, size in own]
            self.put(offset, struct.pack("<II", 0x0111_0001, len(entries)) + b"".join(entries))
            offset = following
        self.put(3 * PAGE, summed(struct.pack("<IIIxI17x", 0x0111_0003, 0, pending, 145), 4))
        # The first header is older, and names another log: that of a write that has since been made.
        self.put(PAGE // 2, summed(struct.pack("<IIIxI17x", 0x0111_0003, 0, 1, 145), 4))
        for offset, sequence, log in [(0, 6, PAGE // 2), (PAGE, 7, 3 * PAGE)]:
            header = struct.pack("<IIHI8xIQQI", 0x0128_2014, 0, sequence, 0x400, PAGE, log, PAGE, PAGE)
            self.put(offset, summed(header, 4))
        self.file.truncate(self.end)
        self.file.close()
