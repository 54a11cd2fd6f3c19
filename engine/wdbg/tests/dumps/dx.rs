//! The data model.

use crate::support::{assert_contains, sample};

/// What follows the name on the first line of each answer.
#[track_caller]
fn check<const N: usize>(cases: [(&str, &str); N]) {
    let commands = cases.map(|(expression, _)| format!("dx -r0 {expression}"));
    let answers = sample("x64").run(commands.each_ref().map(String::as_str)).answers;
    for ((expression, expected), answer) in cases.into_iter().zip(answers) {
        let shown =
            answer.strip_prefix(expression).map_or(&*answer, |rest| rest.trim_start_matches([' ', ':']));
        assert_eq!(shown, expected, "{expression}");
    }
}

#[test]
fn values_objects_and_tables() {
    let commands = [
        "dx -r3 g_playlists[2]",
        "dx -r2 g_favourites,x",
        "dx g_playlists[0].tracks,2",
        "dx &g_album.year",
        "dx -c 1 g_workers",
        "dx -g g_favourites",
        "dx -gc 12 g_favourites.Select(t => new { t = t.file, minutes = t.seconds / 60 })",
        "dx -r2 g_playlists.GroupBy(p => p.trackCount)",
        "dx @$curprocess",
        "dx @$curprocess.Modules[\"crash.exe\"]",
        "dx -r2 @$curthread.Stack",
    ];
    let text = sample("x64").text(&commands);
    insta::assert_snapshot!(text[text.find("0:000>").unwrap()..]);
}

#[test]
fn arithmetic_is_cpps_and_formats_apply() {
    check([
        ("(char)100 + (char)100", "200"),
        ("-1 < 1u", "false"),
        ("-1 < (unsigned short)1", "true"),
        ("0xffffffff", "4294967295"),
        ("1.0 / 4", "0.250000"),
        ("g_album.gainDecibels,x", "0xfffffffd [Type: int]"),
        ("10,b", "0y1010"),
        ("65,c", "65 'A'"),
        ("g_version", "\"Jukebox 2.4.1\" [Type: char [14]]"),
        ("g_album.title,[2+3]sub na", "Songs [Type: wchar_t *]"),
        ("((crash!jukebox::Album *)&g_album)->year", "2019 [Type: int]"),
        ("#CONTAINING_RECORD(&g_album.year, jukebox::Album, year) == &g_album", "true"),
        ("sizeof(jukebox::Track) + #FIELD_OFFSET(jukebox::Track, album)", "0x28"),
        ("g_album.nosuch", "Error: Unable to bind name 'nosuch'"),
        ("g_downloads[0].album->year", "Error: Unable to read memory at Address 0x8"),
        ("1 / 0", "Error: Illegal division by zero"),
    ]);
}

#[test]
fn strings_have_methods_and_compare_with_the_targets() {
    check([
        ("\"é𝄞\".Length", "0x3"),
        ("\"a\" + 1 + g_version", "a1Jukebox 2.4.1"),
        ("\"debugger\".Substring(2, 3).ToUpper().PadLeft(4).Replace(\" \", \"_\")", "_BUG"),
        ("\"abab\".LastIndexOf(\"a\") + \"ab\".IndexOf(\"z\")", "1"),
        ("g_favourites[0].file == \"overture.flac\"", "true"),
        ("g_album.title.ToDisplayString(\"sub\").EndsWith(\"Builds\")", "true"),
        ("\"a\".Contains(1, 2)", "Error: Invalid number of arguments to method 'Contains'"),
    ]);
}

#[test]
fn each_query() {
    let joined = |query: &str| format!("@$n.{query}.Aggregate(\"\", (text, x) => text + x)");
    let lists = [
        ("Where(x => x > 1)", "342"),
        ("Skip(1).Take(2)", "14"),
        ("SkipWhile(x => x > 1).TakeWhile(x => x != 2)", "141"),
        ("Reverse()", "21413"),
        ("OrderBy(x => x)", "11234"),
        ("OrderByDescending(x => x % 2).ThenBy(x => x)", "11324"),
        ("OrderBy(x => x, (a, b) => b - a)", "43211"),
        ("Distinct()", "3142"),
        ("Take(2).Concat(@$n.Take(1))", "313"),
        ("Take(2).Union(@$n.Skip(3))", "312"),
        ("Except(@$n.Take(2))", "42"),
        ("Intersect(@$n.Skip(3))", "12"),
        ("Take(2).SelectMany(x => @$n.Take(2), (a, b) => a * b)", "9331"),
        ("GroupBy(x => x % 2).Select(g => g.Key + \":\" + g.Count())", "1:30:2"),
        ("GroupBy(x => x % 2).Flatten()", "31142"),
        ("Join(@$n, x => x + 1, y => y, (x, y) => x * 10 + y)", "34121223"),
    ]
    .map(|(query, text)| (joined(query), text));
    let scalars = [
        ("Count() + @$n.Count(x => x == 1)", "0x7"),
        ("Sum(x => x * 2)", "22"),
        ("Average()", "2.200000"),
        ("Min() * 10 + @$n.Max()", "14"),
        ("Any(x => x > 4) || !@$n.All(x => x > 0) || !@$n.Contains(4)", "false"),
        ("First(x => x < 3) + @$n.Last() * 10 + @$n.Single(x => x > 3) * 100", "421"),
        ("SequenceEqual(@$n.Reverse().Reverse())", "true"),
        ("Select(x => 12 / (x - 3)).FirstNonError()", "-6"),
        ("Where(x => x > 9).First()", "Error: The collection has no such item"),
    ]
    .map(|(query, text)| (format!("@$n.{query}"), text));
    let cases = Vec::from_iter(lists.iter().chain(&scalars));
    let commands = Vec::from_iter(cases.iter().map(|case| format!("dx -r0 {}", case.0)));
    let start = ["ed @rsp 3 1 4 1 2; dx @$n = *(int (*)[5])@rsp"].into_iter();
    let text = sample("x64").text(&Vec::from_iter(start.chain(commands.iter().map(String::as_str))));
    let answers = text.split("0:000> dx -r0 ").skip(1).map(|it| it.lines().nth(1).unwrap());
    assert_eq!(answers.clone().count(), cases.len());
    for ((query, expected), answer) in cases.into_iter().zip(answers) {
        assert_eq!(
            answer.strip_prefix(query.as_str()).map_or(answer, |it| it.trim_start_matches([' ', ':'])),
            *expected,
            "{query}"
        );
    }
}

#[test]
fn a_tree_is_flattened_and_a_list_followed() {
    let nested =
        "g_playlists.Take(1).Flatten(p => p.nested ? g_playlists.Where(q => &q == p.nested) : 0).Count()";
    check([(nested, "0x3")]);
    let commands = [
        "eq @rsp @rsp+20; eq @rsp+20 @rsp+40; eq @rsp+40 @rsp; ed @rsp+18 7; ed @rsp+38 8",
        "dx Debugger.Utility.Collections.FromListEntry((void **)@rsp, \"jukebox::Track\", \"album\").Select(t => t.seconds)",
    ];
    let [_, list] = sample("x64").run(commands).answers;
    assert_eq!(
        Vec::from_iter(list.lines().skip(1)),
        ["    [0x0]            : 7 [Type: int]", "    [0x1]            : 8 [Type: int]"]
    );
}

#[test]
fn variables_and_functions_last_and_capture() {
    check([
        ("@$add = a => b => a + b", ""),
        ("@$factorial = n => n < 2 ? 1 : n * @$factorial(n - 1)", ""),
        ("@$add(1)(@$factorial(5))", "121"),
        ("@$vars.add(1)(2)", "3"),
        ("@$nosuch", "Error: Use of undefined variable"),
    ]);
}

#[test]
fn a_vast_collection_costs_what_is_taken_and_what_cannot_end_is_stopped() {
    check([
        ("@$vast = *(int (*)[1000000000000])@@(crash)", "[Type: int [1000000000000]]"),
        ("@$vast.Count()", "0xe8d4a51000"),
        ("@$vast.Where(x => x == 1).Select(x => x + 1).First()", "2"),
        ("&@$vast.Skip(999999999999).First() - &@$vast[0]", "999999999999"),
        ("@$again = x => @$again(x)", ""),
        ("@$again(1)", "Error: The evaluation goes more than 300 deep."),
    ]);
    let page = sample("x64").answer("dx *(char (*)[102])@@(crash),102");
    assert!(page.lines().count() == 102 && page.contains("[...]"), "{page}");
    let grown = sample("x64").answer("dx @$q = g_recent; .while (1) { dx -r0 @$q = @$q.Skip(0) }");
    assert_contains(&grown, "more than 100 steps");
}

#[test]
fn the_debuggers_objects_agree_with_the_commands() {
    let commands = [
        "~1s; .frame 1; dx -r0 @$curthread.Id == @$tid && @$curframe.Attributes.InstructionOffset == (unsigned int64)@$scopeip",
        "dx -r0 @$curthread.Registers.User.rsp == @rsp && @$curstack.Frames[1].Attributes.FrameNumber == 1",
        "dx -r0 Debugger.Sessions.First().Processes.First().Threads[@$tid].Id == @$tid",
        "dx -r0 @$curprocess.Modules.Any(m => m.BaseAddress == @@(crash) && m.Name.EndsWith(\"crash.exe\"))",
    ];
    for answer in sample("x64").run(commands).answers {
        assert!(answer.ends_with(": true"), "{answer}");
    }
}
