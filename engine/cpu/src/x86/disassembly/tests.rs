//! Each expected line starts with the bytes that it is decoded from.

use wdbg_model::registers::x86;
use wdbg_model::{Arch, ReadAt, Registers};

use super::Instruction;

const MODULE: u64 = 0x40_0000;
const CODE: u64 = MODULE + 0x100;

/// The module's memory: bytes that equal their offsets, then the code.
struct Image(Vec<u8>);

impl Image {
    fn new(hex: &str) -> Self {
        let code = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
        Image((0..=255).chain(code).collect())
    }

    fn decode(&self, arch: Arch) -> Instruction {
        Instruction::decode(arch, self, CODE).unwrap()
    }
}

impl ReadAt for Image {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> usize {
        self.0.read_at(offset.wrapping_sub(MODULE), into)
    }
}

fn name(address: u64) -> Option<String> {
    (MODULE..MODULE + 0x1_0000).contains(&address).then(|| format!("m+{:#x}", address - MODULE))
}

fn registers(arch: Arch) -> Registers {
    let mut registers = Registers::new(arch);
    let general = [(x86::AX, MODULE + 0x20), (x86::CX, 0), (x86::DX, 2), (x86::BP, MODULE + 0x70)];
    let strings = [(x86::SI, MODULE + 0x40), (x86::DI, MODULE + 0x50)];
    let others = [(x86::FLAGS, 0x202), (x86::DS, 0x2b), (x86::ES, 0x2b), (x86::FS, 0x53)];
    for (register, value) in general.into_iter().chain(strings).chain(others) {
        registers.set(register, Some(value));
    }
    registers
}

fn check_lines(lines: &str, text: impl Fn(&Image) -> String) {
    for line in lines.trim().lines().map(str::trim) {
        let hex = line.split(' ').next().unwrap();
        assert_eq!(text(&Image::new(&format!("{hex}90"))), line);
    }
}

fn check(arch: Arch, lines: &str) {
    check_lines(lines, |image| image.decode(arch).text(&name));
}

fn check_in_context(arch: Arch, lines: &str) {
    check_lines(lines, |image| image.decode(arch).text_in_context(&name, &registers(arch), image));
}

#[test]
fn x64_text_is_windbgs() {
    check(
        Arch::X64,
        "
        4057            push    rdi
        488b01          mov     rax,qword ptr [rcx]
        4584e4          test    r12b,r12b
        8b40ff          mov     eax,dword ptr [rax-1]
        8b8000000080    mov     eax,dword ptr [rax-80000000h]
        8b04c5f0ffffff  mov     eax,dword ptr [rax*8-10h]
        660f1f440000    nop     word ptr [rax+rax]
        65488b042530000000 mov   rax,qword ptr gs:[30h]
        c78424a000000001000000 mov dword ptr [rsp+0A0h],1
        488d0d10000000  lea     rcx,[m+0x117 (00000000`00400117)]
        8b0500000070    mov     eax,dword ptr [00000000`70400106]
        48b82000400000000000 mov rax,offset m+0x20 (00000000`00400020)
        48a1efcdab8967452301 mov rax,qword ptr [0123456789ABCDEFh]
        6aff            push    0FFFFFFFFFFFFFFFFh
        83c0ff          add     eax,0FFFFFFFFh
        6a09            push    9
        e800000000      call    m+0x105 (00000000`00400105)
        e900000070      jmp     00000000`70400105
        3e7400          ht je   m+0x103 (00000000`00400103)
        f2c3            bnd ret
        f3c3            rep ret
        f0ff00          lock inc dword ptr [rax]
        f3f0ff00        xrelease lock inc dword ptr [rax]
        f3a6            repe cmps byte ptr [rsi],byte ptr [rdi]
        f348ab          rep stos qword ptr [rdi]
        64a4            movs    byte ptr [rdi],byte ptr fs:[rsi]
        6e              outs    dx,byte ptr [rsi]
        d7              xlat    byte ptr [rbx]
        cc              int     3
        90              nop
        6690            xchg    ax,ax
        4190            xchg    eax,r8d
        8601            xchg    al,byte ptr [rcx]
        f7e1            mul     eax,ecx
        f739            idiv    eax,dword ptr [rcx]
        f6f9            idiv    cl
        f7e9            imul    ecx
        8ec1            mov     es,cx
        0f1fc9          nop     ecx
        48cb            retfq
        0f01c8          monitor rax,rcx,rdx
        0f1808          prefetcht0 [rax]
        0fae00          fxsave  [rax]
        0f0100          sgdt    tbyte ptr [rax]
        480fc709        cmpxchg16b oword ptr [rcx]
        f20f1000        movsd   xmm0,mmword ptr [rax]
        0f1201          movlps  xmm0,qword ptr [rcx]
        66480f7e01      movd    qword ptr [rcx],xmm0
        f2480f2a01      cvtsi2sd xmm0,qword ptr [rcx]
        f20f2c01        cvttsd2si eax,mmword ptr [rcx]
        660ff7c1        maskmovdqu xmm0,xmm1
        660f3814c1      blendvps xmm0,xmm1,xmm0
        f20fc2c101      cmpltsd xmm0,xmm1
        0fc2c108        cmpps   xmm0,xmm1,8
        c5f8c2c110      vcmpeq_osps xmm0,xmm0,xmm1
        c5fb1101        vmovsd  qword ptr [rcx],xmm0
        c4e27d1a01      vbroadcastf128 ymm0,oword ptr [rcx]
        c4e2f9900c59    vpgatherdq xmm1,qword ptr [rcx+xmm3*2],xmm0
        d8c1            fadd    st,st(1)
        dcc0            fadd    st(0),st
        dec1            faddp   st(1),st
        d9c9            fxch    st(1)
        db28            fld     tbyte ptr [rax]
        dbe0            feni
        ddc8            fxch4   st(0)
        f001c0          lock add eax,eax
        06              ???",
    );
}

#[test]
fn x86_text_is_windbgs() {
    check(
        Arch::X86,
        "
        a4              movs    byte ptr es:[edi],byte ptr [esi]
        6820004000      push    offset m+0x20 (00400020)
        8b0520004000    mov     eax,dword ptr [m+0x20 (00400020)]
        8b048520004000  mov     eax,dword ptr m+0x20 (00400020)[eax*4]
        648b8020004000  mov     eax,dword ptr fs:[m+0x20 (00400020)][eax]
        c7054500000005000000 mov dword ptr ds:[45h],5
        64a130000000    mov     eax,dword ptr fs:[00000030h]
        ff18            call    fword ptr [eax]
        ea89000000f000  jmp     00F0:00000089
        d40a            aam
        d50b            aadb    0Bh
        678b5a00        mov     ebx,dword ptr [bp+si+0]
        678b8040ff      mov     eax,dword ptr [bx+si+FF40h]
        678b064000      mov     eax,dword ptr ds:[0040h]",
    );
}

#[test]
fn text_in_context_is_windbgs() {
    check_in_context(
        Arch::X64,
        "
        8b00            mov     eax,dword ptr [rax] ds:00000000`00400020=23222120
        8b01            mov     eax,dword ptr [rcx] ds:00000000`00000000=????????
        8a00            mov     al,byte ptr [rax] ds:00000000`00400020=20
        8b4500          mov     eax,dword ptr [rbp] ss:00000000`00400070=73727170
        8b0410          mov     eax,dword ptr [rax+rdx] ds:00000000`00400022=25242322
        0f1000          movups  xmm0,xmmword ptr [rax] ds:00000000`00400020=2f2e2d2c2b2a29282726252423222120
        c5fc1000        vmovups ymm0,ymmword ptr [rax] ds:00000000`00400020=20
        0fae00          fxsave  [rax]         ds:00000000`00400020=20
        a4              movs    byte ptr [rdi],byte ptr [rsi] ds:00000000`00400050=50 ds:00000000`00400040=40
        f3a4            rep movs byte ptr [rdi],byte ptr [rsi]
        8d00            lea     eax,[rax]
        0f1808          prefetcht0 [rax]
        65488b042530000000 mov   rax,qword ptr gs:[30h] gs:00000000`00000030=????????????????
        ffd0            call    rax {m+0x20 (00000000`00400020)}
        ffe1            jmp     rcx {00000000`00000000}
        7400            je      m+0x102 (00000000`00400102)    [br=0]
        7500            jne     m+0x102 (00000000`00400102)    [br=1]
        7f00            jg      m+0x102 (00000000`00400102)    [br=1]
        7600            jbe     m+0x102 (00000000`00400102)    [br=0]
        e200            loop    m+0x102 (00000000`00400102)    [br=1]
        e300            jrcxz   m+0x102 (00000000`00400102)    [br=1]",
    );
    check_in_context(
        Arch::X86,
        "
        8b00            mov     eax,dword ptr [eax]  ds:002b:00400020=23222120
        8a01            mov     al,byte ptr [ecx]          ds:002b:00000000=??
        aa              stos    byte ptr es:[edi]          es:002b:00400050=50
        64a130000000    mov     eax,dword ptr fs:[00000030h] fs:0053:00000030=????????
        7400            je      m+0x102 (00400102)                      [br=0]",
    );
}

#[test]
fn newer_instructions_follow_the_same_style() {
    check(
        Arch::X64,
        "
        f30f1efa        endbr64
        f3480faee8      incsspq rax
        c5f893c1        kmovw   eax,k1
        62f17cc9104001  vmovups zmm0{k1}{z},zmmword ptr [rax+40h]
        62f1fd585800    vaddpd  zmm0,zmm0,qword bcst [rax]
        62f17c7858c1    vaddps  zmm0,zmm0,zmm1{rz-sae}",
    );
}

#[test]
fn a_pointer_to_the_start_of_a_symbol_is_named() {
    let image = Image::new("ff10");
    let text = |symbol: &str| {
        image.decode(Arch::X86).text_in_context(&|_| Some(symbol.into()), &registers(Arch::X86), &image)
    };
    assert!(text("m!f").ends_with(" ds:002b:00400020={m!f (23222120)}"));
    assert!(text("m!f+0x1").ends_with(" ds:002b:00400020=23222120"));
    assert!(text("m").ends_with(" ds:002b:00400020=23222120"));
}

#[test]
fn unknown_registers_add_nothing() {
    for hex in ["8b00", "7400", "e300", "ffd0"] {
        let image = Image::new(hex);
        let instruction = image.decode(Arch::X64);
        assert_eq!(
            instruction.text_in_context(&name, &Registers::new(Arch::X64), &image),
            instruction.text(&name)
        );
    }
}

#[test]
fn register_names_are_in_windbgs_order() {
    assert_eq!(Image::new("64448a0410").decode(Arch::X64).register_names(), ["r8b", "rdx", "rax", "fs"]);
    assert_eq!(Image::new("a4").decode(Arch::X86).register_names(), ["edi", "es", "esi"]);
}

#[test]
fn only_direct_branches_have_a_target() {
    let target = |hex| Image::new(hex).decode(Arch::X64).branch_target();
    assert_eq!(["e810000000", "75fe", "ffd0"].map(target), [Some(CODE + 0x15), Some(CODE), None]);
}

#[test]
fn cut_off_bytes_are_unreadable_and_invalid_ones_are_one_byte() {
    for hex in ["", "48", "e80000"] {
        assert!(Instruction::decode(Arch::X64, &Image::new(hex), CODE).is_none());
    }
    for hex in ["0f049090", "48c5f877", &"f3".repeat(20)] {
        let instruction = Image::new(hex).decode(Arch::X64);
        assert!(!instruction.is_valid());
        assert_eq!((instruction.address(), instruction.next_address()), (CODE, CODE + 1));
    }
}

#[test]
fn any_bytes_give_a_line_that_starts_with_them() {
    let mut state = 1_u128;
    for round in 0..20_000 {
        state = state.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(1);
        let hex = format!("{}{state:032x}", ["", "0f", "67", "c4", "62"][round % 5]);
        let (image, arch) = (Image::new(&hex), [Arch::X86, Arch::X64][round % 2]);
        let instruction = image.decode(arch);
        let text = instruction.text_in_context(&name, &registers(arch), &image);
        assert_eq!(text.split(' ').next(), hex.get(..2 * (instruction.next_address() - CODE) as usize));
    }
}
