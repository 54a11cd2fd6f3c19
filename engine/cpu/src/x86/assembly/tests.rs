use std::{collections::HashSet, fs, path::Path, process::Command, rc::Rc};

use iced_x86::{CpuidFeature, Decoder, DecoderOptions, Mnemonic, Register};
use wdbg_formats::pe::{Headers, MappedImage};
use wdbg_model::{Arch, HostFile, PageCache, ReadAt, ReadExt};

use super::assemble;
use crate::Instruction;

const CODE: u64 = 0x40_1000;

/// Sums of hexadecimal numbers and of one symbol.
fn value_of(text: &str) -> Option<u64> {
    let term = |term: &str| match term.trim().trim_start_matches("0x").trim_end_matches('h') {
        "m!f" => Some(CODE + 0x20),
        digits if let Some(digits) = digits.strip_prefix('-') => Some(value_of(digits)?.wrapping_neg()),
        digits => u64::from_str_radix(&digits.replace('`', ""), 16).ok(),
    };
    let text = text.replace('-', "+-");
    text.trim_start_matches('+').split('+').map(term).try_fold(0_u64, |sum, it| Some(sum.wrapping_add(it?)))
}

/// Each line is an instruction, then its bytes or a part of its error.
fn check(arch: Arch, lines: &str) {
    for line in lines.trim().lines() {
        let (text, expected) = line.split_once(" => ").unwrap();
        match assemble(arch, CODE, text, &value_of) {
            Ok(bytes) => {
                assert_eq!(bytes.iter().map(|it| format!("{it:02x}")).collect::<String>(), expected, "{text}")
            }
            Err(error) => assert!(error.to_string().contains(expected), "{text}: {error}"),
        }
    }
}

#[test]
fn x86_as_users_write_it() {
    check(
        Arch::X86,
        "
        nop => 90
        int 3 => cc
        INT3 ; stop here => cc
        int 2e => cd2e
        ret => c3
        retn 8 => c20800
        xor eax,eax => 31c0
        MOV  EAX , @ebx => 89d8
        add eax,1 => 83c001
        add eax,100 => 0500010000
        add ebx,0FFFFFFFFh => 83c3ff
        mov al,-1 => b0ff
        mov al,ah => 88e0
        push 1000 => 6800100000
        push -1 => 6aff
        push [eax] => ff30
        call [m!f] => ff1520104000
        jmp far [eax] => ff28
        jmp 1b:401000 => ea001040001b00
        mov eax,[m!f] => a120104000
        mov eax,dword ptr m!f => a120104000
        mov eax,offset m!f+4 => b824104000
        mov eax,fs:[30] => 64a130000000
        mov eax,[fs:30] => 64a130000000
        mov eax,fs:30 => 64a130000000
        mov eax,dword ptr ss:[ebp+8] => 8b4508
        mov eax,ds:[ebp] => 3e8b4500
        mov eax,[ebx+esp] => 8b041c
        mov eax,[ 4*ecx + ebx - 10 ] => 8b448bf0
        mov eax,10[ebx][ecx*4] => 8b448b10
        mov eax,[si+bx] => 678b00
        mov ds,ax => 8ed8
        sal eax,1 => d1e0
        imul eax,10 => 6bc010
        mul eax,[ecx] => f721
        test ebx,[eax] => 8518
        xchg ebx,eax => 93
        enter 10,1 => c8100001
        jmp $ => ebfe
        jz m!f => 741e
        jnc $+200 => 0f83fa010000
        jmp near m!f => e91b000000
        loopnz m!f => e01e
        setz al => 0f94c0
        cmovnle eax,ebx => 0f4fc3
        rep movsd => f3a5
        repnz scasb => f2ae
        stos word ptr [edi] => 66ab
        xlat => d7
        lock xadd [eax],ecx => f00fc108
        mov dword ptr [m!a<b,c>::operator[] (00402000)],offset m!operator!= (00403000) => c7050020400000304000",
    );
}

#[test]
fn x64_as_users_write_it() {
    check(
        Arch::X64,
        "
        mov rax,1 => 48c7c001000000
        mov rax,0FFFFFFFFh => 48b8ffffffff00000000
        mov r8b,sil => 4188f0
        push r12 => 4154
        call [rax] => ff10
        xchg eax,eax => 87c0
        mov rax,qword ptr [m!f] => 488b0519000000
        cmp byte ptr [m!f],1 => 803d1900000001
        lea rcx,[rip+10] => 488d0d10000000
        lea rcx,[m!`string' (00000000`00402000)] => 488d0df90f0000
        mov rax,gs:[30] => 65488b042530000000
        mov rax,[123456789a] => 48a19a78563412000000
        mov eax,[ecx] => 678b01
        call m!g+0x10 (00000000`00402000) => e8fb0f0000
        rep stosq => f348ab
        andn eax,ebx,ecx => c4e260f2c1
        movsd xmm0,[rax] => f20f1000",
    );
}

#[test]
fn errors_name_their_cause() {
    check(
        Arch::X86,
        "
        lock => instruction is missing
        mvo eax,1 => 'mvo' is not an x86 instruction
        stosq => 'stosq' is not an x86 instruction
        mov rax,1 => 'rax' is not an x86 register
        mov eax,[r8d] => 'r8d' is not an x86 register
        mov eax, => operand is missing
        mov eax => No form of 'mov'
        mov eax,bl => No form of 'mov'
        mov [eax],[ebx] => No form of 'mov'
        mul eax,bl => No form of 'mul'
        mov eax,m!nothing => 'm!nothing' cannot be evaluated
        mov [eax],1 => size of the memory operand
        movzx eax,[eax] => size of the memory operand
        mov al,100 => too large
        jmp short 402000 => out of its reach
        mov eax,ebx+1 => not an address
        mov eax,[eax-ebx] => not an address
        mov eax,[eax*3] => not an address
        mov eax,[eax+ebx+ecx] => not an address
        mov eax,[eax => not an address
        mov eax,[] => not an address
        lock add eax,eax => 'lock' needs",
    );
    check(
        Arch::X64,
        "
        pushad => 'pushad' is not an x64 instruction
        add rax,0FFFFFFFFh => too large
        call 7ff800000000 => out of its reach
        mov rbx,[7ff800000000] => out of its reach
        mov ah,sil => No form of 'mov'",
    );
}

/// Bytes at an address.
struct Code<'a>(u64, &'a [u8]);

impl ReadAt for Code<'_> {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> usize {
        self.1.read_at(offset.wrapping_sub(self.0), into)
    }
}

fn decode(arch: Arch, code: &Code) -> iced_x86::Instruction {
    Decoder::with_ip(8 * arch.pointer_size() as u32, code.1, code.0, DecoderOptions::NONE).decode()
}

/// What `u` prints after the bytes.
fn text(arch: Arch, code: &Code) -> String {
    let name =
        |address: u64| (address.abs_diff(code.0) < 1 << 24).then(|| "m!a<b, c>::operator[]+0x1".into());
    let line = Instruction::decode(arch, code, code.0).unwrap().text(&name);
    line.split_whitespace().skip(1).collect::<Vec<_>>().join(" ")
}

/// Whether it is a general-purpose instruction that `u` shows in full.
fn is_ordinary(it: &iced_x86::Instruction, bytes: &[u8]) -> bool {
    use CpuidFeature::*;
    use iced_x86::OpCodeOperandKind::{br32_1, br64_1};
    let features = [
        INTEL8086,
        INTEL186,
        INTEL386,
        INTEL486,
        X64,
        CMOV,
        CX8,
        CMPXCHG16B,
        MULTIBYTENOP,
        POPCNT,
        LZCNT,
        BMI1,
        BMI2,
    ];
    // The text does not tell a 16-bit branch or push from a wider one.
    let hides_its_size = it.op_code().operand_size() == 16
        && (it.is_stack_instruction() || it.flow_control() != iced_x86::FlowControl::Next);
    // Nor does it show how an address without registers is encoded, or a prefix that only moves a branch's end.
    let hides_its_address = match it.memory_base() {
        Register::None | Register::EIP => bytes[..it.len()].contains(&0x67),
        Register::RIP => matches!(it.segment_prefix(), Register::FS | Register::GS),
        _ => false,
    };
    let is_padded_branch =
        it.len() > 2 && it.op_code().op_kinds().iter().any(|it| matches!(it, br32_1 | br64_1));
    !it.is_invalid()
        && it.cpuid_features().iter().all(|feature| features.contains(feature))
        && it.mnemonic() != Mnemonic::Reservednop
        && !(hides_its_size || hides_its_address || is_padded_branch)
}

/// All that decides what an instruction does, and nothing of how it is encoded.
fn meaning(it: &iced_x86::Instruction) -> (Mnemonic, bool, Vec<String>) {
    let takes_selector = it.op0_register().is_segment_register()
        || matches!(
            it.mnemonic(),
            Mnemonic::Arpl
                | Mnemonic::Lldt
                | Mnemonic::Lmsw
                | Mnemonic::Ltr
                | Mnemonic::Verr
                | Mnemonic::Verw
        );
    let operand = |position| {
        // Registers get values that tell any two sums apart, and that let a scale of 1 commute.
        let is_flat = |it| matches!(it, Register::CS | Register::DS | Register::ES | Register::SS);
        let value = |it: Register, _, _| Some(if is_flat(it) { 0 } else { (it as u64).pow(5) });
        match (it.try_immediate(position), it.virtual_address(position, 0, value)) {
            _ if it.near_branch_target() != 0 => format!("{:x}", it.near_branch_target()),
            (Ok(number), _) if it.op_code().operand_size() == 16 => format!("{:x}", number as u16),
            (Ok(number), _) if it.op_code().operand_size() == 32 => format!("{:x}", number as u32),
            (Ok(number), _) => format!("{number:x}"),
            (_, Some(address)) if address != 0 => format!("{} at {address:x}", it.memory_size().size()),
            _ if takes_selector => it.op_register(position).number().to_string(),
            _ => format!("{:?}", it.op_register(position)),
        }
    };
    let mut operands: Vec<_> = (0..it.op_count()).map(operand).collect();
    let mnemonic = match it.mnemonic() {
        Mnemonic::Sal => Mnemonic::Shl,
        Mnemonic::Xchg if operands.iter().all(|it| *it == operands[0]) || operands.is_empty() => {
            Mnemonic::Nop
        }
        Mnemonic::Int if it.immediate8() == 3 => Mnemonic::Int3,
        mnemonic => mnemonic,
    };
    match mnemonic {
        Mnemonic::Xchg => operands.sort(),
        Mnemonic::Nop | Mnemonic::Int3 => operands.clear(),
        _ => {}
    }
    (mnemonic, it.has_lock_prefix(), operands)
}

/// Assembles what `u` prints for some bytes, and asserts that the result does the same and is no longer.
fn round_trip(arch: Arch, code: &Code) {
    let (original, text) = (decode(arch, code), text(arch, code));
    let context = format!("{arch} {:02x?} {text}", &code.1[..original.len()]);
    let bytes = assemble(arch, code.0, &text, &value_of).unwrap_or_else(|error| panic!("{context}: {error}"));
    let again = decode(arch, &Code(code.0, &bytes));
    assert_eq!(
        (meaning(&again), again.len()),
        (meaning(&original), bytes.len()),
        "{context} gave {bytes:02x?}"
    );
    assert!(bytes.len() <= original.len(), "{context} gave {bytes:02x?}");
}

fn random_numbers() -> impl Iterator<Item = u128> {
    let next =
        |state: &u128| Some(state.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(1));
    std::iter::successors(Some(1), next).skip(1)
}

#[test]
fn random_instructions_survive_a_round_trip() {
    const STARTS: [&[u8]; 7] = [&[], &[], &[0x0f], &[0x66], &[0x48], &[0x4d, 0x0f], &[0x64]];
    let mut forms = HashSet::new();
    for (round, number) in random_numbers().take(30_000).enumerate() {
        let (arch, bytes) =
            ([Arch::X86, Arch::X64][round % 2], [STARTS[round % 7], &number.to_be_bytes()].concat());
        let code = Code(CODE, &bytes);
        let decoded = decode(arch, &code);
        if is_ordinary(&decoded, &bytes) {
            round_trip(arch, &code);
            forms.insert(decoded.code());
        }
    }
    assert!(forms.len() > 600, "{}", forms.len());
}

#[test]
fn no_text_panics() {
    let names =
        ["mov", "movs", "xlat", "jmp", "enter", "mul", "lock add", "movdir64b", "vpgatherdd", "maskmovq"];
    let operands =
        ["eax", "al", "rip", "xmm1", "fs", "bx", "cr8", "1", "-80", "é", "$", "m!f (00401000)", "byte ptr "];
    let parts = [&operands[..], &[",", ",", "[", "]", "],", ",[", "+", "*", ":", "(", ")", "'"]].concat();
    let mut assembled = 0;
    for number in random_numbers().take(20_000) {
        let [name, count, picks @ ..] = number.to_be_bytes().map(usize::from);
        let rest: String = picks[..count % 7].iter().map(|pick| parts[pick % parts.len()]).collect();
        let (arch, text) =
            ([Arch::X86, Arch::X64][count % 2], format!("{} {rest}", names[name % names.len()]));
        if let Ok(bytes) = assemble(arch, CODE, &text, &value_of) {
            assert_eq!(decode(arch, &Code(CODE, &bytes)).len(), bytes.len(), "{text}");
            assembled += 1;
        }
    }
    assert!(assembled > 100, "{assembled}");
}

/// Returns how many different instructions it tried.
fn round_trip_image(path: &Path, arch: Arch) -> usize {
    let bytes = Rc::<[u8]>::from(fs::read(path).unwrap());
    let file = PageCache::default().add(HostFile { size: bytes.len() as u64, reader: Box::new(bytes) });
    let image = MappedImage::at_preferred_base(file).unwrap();
    let headers = Headers::read(&image).unwrap();
    let mut seen = HashSet::new();
    for section in headers.sections.iter().filter(|it| it.is_code) {
        let bytes = image.bytes(section.range.start, section.range.end - section.range.start).unwrap();
        let mut offset = 0;
        while offset < bytes.len() {
            let code = Code(headers.preferred_base + section.range.start + offset as u64, &bytes[offset..]);
            let decoded = decode(arch, &code);
            if is_ordinary(&decoded, code.1) && seen.insert(code.1[..decoded.len()].to_vec()) {
                round_trip(arch, &code);
            }
            offset += decoded.len();
        }
    }
    seen.len()
}

#[test]
fn compiled_code_survives_a_round_trip() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    assert!(round_trip_image(&root.join("test/fixtures/x86-crash/crash.exe"), Arch::X86) > 100);
    assert!(round_trip_image(&root.join("test/fixtures/x64-crash/crash.exe"), Arch::X64) > 100);
    let unpack = root.join("../shared/corpus/unpack");
    if unpack.exists() {
        let corpus = String::from_utf8(Command::new(unpack).output().unwrap().stdout).unwrap();
        for (image, arch) in
            [("user/sentry-x86-av/crash.exe", Arch::X86), ("pdb/firefox-softokn3/softokn3.dll", Arch::X64)]
        {
            assert!(round_trip_image(&Path::new(corpus.trim()).join(image), arch) > 500);
        }
    }
}
