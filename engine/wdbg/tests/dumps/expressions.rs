//! MASM and C++ expressions.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::support::{assert_contains, hex, sample};

fn values(processor: &str, expressions: &[&str]) -> Vec<u64> {
    let commands = Vec::from_iter(expressions.iter().map(|it| format!("? {it}")));
    let text = sample(processor).text(&Vec::from_iter(commands.iter().map(String::as_str)));
    let values = text.lines().filter(|line| line.starts_with("Evaluate expression"));
    let values = Vec::from_iter(values.map(|line| hex(line.rsplit(' ').next().unwrap()).unwrap()));
    assert_eq!(values.len(), expressions.len(), "{text}");
    values
}

#[track_caller]
fn check<const N: usize>(processor: &str, cases: [(&str, u64); N]) {
    for (case, value) in cases.iter().zip(values(processor, &cases.map(|case| case.0))) {
        assert_eq!(value, case.1, "{}", case.0);
    }
}

#[test]
fn masm_has_its_numbers_operators_and_functions() {
    check(
        "x64",
        [
            ("1+2*3<<1", 14),
            ("0n10 + 0y11 + 0t7 + 10h", 0x24),
            ("7 and 5 xor 1 or 8", 12),
            ("-10 >>> 4 == -1", 1),
            ("[1+2]*2", 6),
            ("by(crash!g_version)", 0x4a),
            ("G_VERSION - crash", 0x4000),
            ("esp - @$csp", 0),
            ("$vvalid(crash, 2) + $vvalid(0, 1)", 1),
            ("$spat(\"crash\", \"C*H\")", 1),
            (r#"$scmp("a\"b", "a") + $sicmp("C:\\new", @"c:\NEW")"#, 1),
            (r#"$scmp("a\x41", "aA") + $scmp(@"a\", "a\\")"#, 0),
            (r#"$spat("a*b", "a\\*b") + $spat("axb", "a\\*b")"#, 1),
            (r"'\\' << 8 | '\''", 0x5c27),
            ("ffh + 1h", 0x100),
            ("CRASH.exe+1 - crash", 1),
            ("%10 + ds:20", 0x30),
            ("gs:[30] - @$teb", 0x30),
            ("`crash.cpp:99` - crash!runJukebox", 0),
            ("@@c++(10 + @@masm(10)) + @@(010)", 34),
            ("5", 5),
            ("@$exp + 1", 6),
        ],
    );
}

#[test]
fn a_32_bit_register_and_pointer_are_sign_extended_and_a_number_is_not() {
    let commands = [
        "r eax = 80000000; ed @esp eax",
        "? eax >> 4",
        "? poi(@esp) >> 4",
        "? dwo(@esp) >> 4",
        "? 80000000 >> 4",
        "?? @eax",
    ];
    let [_, register, pointer, dword, number, typed] = sample("x86").run(commands).answers;
    assert!(register.ends_with("0fffffff`f8000000") && pointer == register, "{register}\n{pointer}");
    assert!(dword.ends_with("= 08000000") && number == dword, "{dword}\n{number}");
    assert_eq!(typed, "unsigned int 0x80000000");
    check("x86", [("fs:18 - @$teb", 0x18)]);
}

#[test]
fn pseudo_registers_follow_the_session() {
    let commands = [
        ".ecxr; bp crash!playAll; dw crash L2",
        ".printf \"%x %x %x %x\", @$p, @$bp0 - crash!playAll, @$ea, @$exr_param1",
        "? @$ea2",
        "? @$bp1",
        ".printf \"%d %d\", @$dbgtime > 01dc0000`00000000, @$dtid",
    ];
    let [_, values, second, missing, now] = sample("x64").run(commands).answers;
    assert_eq!([values, missing, now], ["5a4d 0 c c", "Bad register error at '@$bp1'", "1 0"]);
    assert_contains(&second, "$ea2 is unavailable");
}

#[test]
fn fnsucc_goes_by_the_result_type_where_that_says() {
    check(
        "x64",
        [
            ("$fnsucc(crash!playAll, 5, 0) + 2 * $fnsucc(crash!playAll, 5, 1)", 1),
            ("$fnsucc(crash!waitForJob, 1, 1) + 2 * $fnsucc(crash!waitForJob, 0, 1)", 1),
        ],
    );
}

#[test]
fn cpp_values_keep_their_types() {
    sample("x64").check([
        ("?? 1234 + 010", "int 0n1242"),
        ("?? 1.5", "double 1.5"),
        ("?? (float)1 / 3", "float 0.3333333433"),
        ("?? 0xffffffff", "unsigned int 0xffffffff"),
        ("?? 1I64 << 32", "int64 0n4294967296"),
        ("?? 'a' + (char)1", "char 0n98 'b'"),
        ("?? -1 < 1U", "bool false"),
        ("?? (unsigned long long)-1", "unsigned int64 0xffffffff`ffffffff"),
        ("?? static_cast<unsigned char>('\\x41')", "unsigned char 0x41 'A'"),
        ("?? (int *)32 - (int *)16 /* items */", "int64 0n4"),
        ("?? &((short *)16)[3]", "short * 0x00000000`00000016"),
        ("?? (char *)@@(crash!g_version) + 8", "char * 0x00000001`40004008\n \"2.4.1\""),
        ("?? sizeof(wchar_t[3]) + sizeof 1.0", "unsigned int64 0xe"),
        ("r? $t0 = (short *)16; ?? @$t0 + 1", "short * 0x00000000`00000012"),
        ("?? 1 / 0", "Operand error at '<EOL>'"),
        ("?? (int *)16 * 2", "Type conflict error at '<EOL>'"),
        ("?? *(int *)0", "Memory access error at '<EOL>'"),
        ("?? (Nothing *)0", "Couldn't resolve error at 'Nothing *)0'"),
    ]);
}

#[test]
fn cpp_evaluates_only_what_it_must_and_may_assign() {
    sample("x64").check([
        ("?? 0 && *(int *)0", "bool false"),
        ("?? 1 ? 2 : *(int *)0", "int 0n2"),
        ("ed @rsp 5; ?? sizeof(++*(int *)@rsp / *(int *)0)", "unsigned int64 4"),
        ("?? (*(int *)@rsp)++", "int 0n5"),
        ("?? *(int *)@rsp <<= 1, *(int *)@rsp", "int 0n12"),
        ("?? @rax = 1", "Type conflict error at '= 1'"),
    ]);
}

#[test]
fn the_default_syntax_changes_within_a_line() {
    let answer = sample("x64").answer(
        ".expr /s c++; .printf \"%d %d\\n\", 10 && 2, @@(10); dw 0x140000000 L1; .expr /s masm; ? 10",
    );
    let lines = Vec::from_iter(answer.lines().filter(|line| !line.starts_with("Current")));
    assert_eq!(lines, ["1 16", "00000001`40000000  5a4d", "Evaluate expression: 16 = 00000000`00000010"]);
}

#[test]
fn formats_shows_each_reading() {
    insta::assert_snapshot!(
        [sample("x86").answer(".formats 1c407e62"), sample("x64").answer(".formats 01d3c1c5`9f2a1234")]
            .join("\n")
    );
}

#[test]
fn an_expression_too_deep_or_long_is_refused() {
    for (command, cause) in [
        (format!("?? {}1", "(".repeat(100_000)), "nests more than"),
        (format!("? {}1", "@@(".repeat(100_000)), "nests more than"),
        (format!("?? 1{}", "+1".repeat(100_000)), "more than 500 parts"),
        ("? 1 && 2".into(), "Numeric expression missing"),
    ] {
        assert_contains(&sample("x64").answer(&command), cause);
    }
}

/// An operator in both syntaxes, with its precedence.
type Operator = (&'static str, u8, fn(i64, i64) -> i64);

const OPERATORS: &[Operator] = &[
    ("*", 6, i64::wrapping_mul),
    ("+", 5, i64::wrapping_add),
    ("-", 5, i64::wrapping_sub),
    ("&", 3, |a, b| a & b),
    ("^", 2, |a, b| a ^ b),
    ("|", 1, |a, b| a | b),
];

/// A tree's text with only the parentheses that precedence demands, that precedence, and its value.
fn tree(is_cpp: bool) -> impl Strategy<Value = (String, u8, i64)> {
    let leaf = (0..i64::MAX, 0..63, 0..3usize).prop_map(move |(value, shift, radix)| {
        let value = value >> shift;
        let masm = [format!("0{value:x}"), format!("0n{value}"), format!("0t{value:o}")];
        let cpp = [format!("{value:#x}I64"), format!("{value}LL"), format!("(int64)0{value:o}")];
        (if is_cpp { cpp } else { masm }[radix].clone(), u8::MAX, value)
    });
    leaf.prop_recursive(5, 32, 2, move |inner| {
        (inner.clone(), select(OPERATORS), inner).prop_map(move |(left, (spelling, level, apply), right)| {
            let wrap = |text: &str, is_loose| if is_loose { format!("({text})") } else { text.to_owned() };
            let text =
                format!("{} {spelling} {}", wrap(&left.0, left.1 < level), wrap(&right.0, right.1 <= level));
            (text, level, apply(left.2, right.2))
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_tree_evaluates_as_rust_does(
        masm in prop::collection::vec(tree(false), 1..50),
        cpp in prop::collection::vec(tree(true), 1..50),
    ) {
        let texts = Vec::from_iter(masm.iter().map(|it| it.0.clone()).chain(cpp.iter().map(|it| format!("@@({})", it.0))));
        let expected = Vec::from_iter(masm.iter().chain(&cpp).map(|it| it.2 as u64));
        prop_assert_eq!(values("x64", &Vec::from_iter(texts.iter().map(String::as_str))), expected);
    }
}
