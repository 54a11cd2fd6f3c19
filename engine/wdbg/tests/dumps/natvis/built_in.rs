use super::{brief, check, containers};
use crate::support::{corpus, wdbg};

#[test]
fn strings() {
    check(
        "",
        [
            ("dx -r0 g_short", "\"fifteen letters\""),
            ("dx -r0 g_long", "\"too long for the small buffer\""),
            ("dx -r0 g_wide", "\"wide and long\""),
            ("dx -r0 g_utf8", "\"café\""),
            ("dx g_utf16", "\"αβ\" | [size]=2 | [capacity]=7 | [0]=945 'α' | [1]=946 'β'"),
            ("dx -r0 g_utf32", "\"clef 𝄞\""),
            ("dx g_short.Contains(\"fif\") && !g_long.StartsWith(\"fif\")", "true"),
            ("dx -r0 g_view", "\"orig\""),
            ("dx g_long == \"too long for the small buffer\"", "true"),
        ],
    );
}

#[test]
fn sequences() {
    check(
        "",
        [
            ("dx g_vector", "{ size=3 } | [size]=3 | [capacity]=4 | [0]=1 | [1]=2 | [2]=3"),
            ("dx g_vector,view(simple)", "{ size=3 } | [0]=1 | [1]=2 | [2]=3"),
            ("dx g_empty", "{ size=0 } | [size]=0 | [capacity]=0"),
            ("dx g_bits", "{ size=3 } | [size]=3 | [capacity]=32 | [0x0]=true | [0x1]=false | [0x2]=true"),
            ("dx g_deque", "{ size=3 } | [size]=3 | [0x0]=23 | [0x1]=40 | [0x2]=41"),
            ("dx g_list", "{ size=3 } | [size]=3 | [0x0]=1 | [0x1]=2 | [0x2]=3"),
            ("dx g_array", "{ size=2 } | [0]=5 | [1]=6"),
            ("dx -c 248 g_many", "{ size=250 } | [248]=248 | [249]=249"),
            ("dx g_many[200] + g_list[2] + g_vector.size()", "206"),
            ("dx g_many.Where(n => n > 246).Sum()", "744"),
        ],
    );
}

#[test]
fn maps_and_sets() {
    let (pairs, keys) =
        ("[0x0]=(1, {...}) | [0x1]=(2, {...}) | [0x2]=(3, {...})", "[0x0]=1 | [0x1]=2 | [0x2]=3");
    check(
        "",
        [
            ("dx g_map", &format!("{{ size=3 }} | [size]=3 | {pairs}")),
            ("dx g_multimap", &format!("{{ size=3 }} | [size]=3 | {pairs}")),
            ("dx g_set", &format!("{{ size=3 }} | [size]=3 | {keys}")),
            ("dx g_multiset", &format!("{{ size=3 }} | [size]=3 | {keys}")),
            ("dx g_hashMap", &format!("{{ size=3 }} | [size]=3 | [bucket_count]=8 | {pairs}")),
            ("dx g_hashSet", &format!("{{ size=3 }} | [size]=3 | [bucket_count]=8 | {keys}")),
            ("dx g_map[2].second.x + g_hashMap[1].second.y", "28"),
        ],
    );
}

#[test]
fn holders() {
    check(
        "",
        [
            ("dx g_pair", "(7, true) | first=7 | second=true"),
            ("dx g_some", "42 | value=42"),
            ("dx g_none", "nullopt"),
            ("dx -r0 g_unique", "unique_ptr {...}"),
            ("dx g_noUnique", "empty"),
            ("dx -r0 g_shared", "shared_ptr {...} [2 strong, 1 weak]"),
            ("dx g_noShared", "empty"),
            ("dx -r0 g_weak", "weak_ptr {...} [2 strong, 1 weak]"),
            ("dx g_expired", "expired [1 weak] | [control block]"),
            ("dx g_unique->x * 1000 + (*g_shared).y * 100 + *g_some + g_weak.ptr->x", "3445"),
        ],
    );
}

#[test]
fn a_damaged_container_ends_and_says_so() {
    check(
        "",
        [
            (
                "dx g_badString",
                "{ corrupt: size=2147483647, capacity=15 } | [size]=2147483647 | [capacity]=15",
            ),
            ("dx g_backwards", "{ corrupt: size=-5, capacity=0 } | [size]=-5 | [capacity]=0"),
            (
                "dx g_cyclicList,view(simple)",
                "{ size=2147483647 } | [0x0]=1 | [0x1]=2 | The container is corrupt: it has a cycle",
            ),
            ("dx g_cyclicList.Count()", "Error: The container is corrupt: it has a cycle"),
            (
                "dx -c 2 g_shortList",
                "{ size=5 } | [0x2]=3 | The container is corrupt: it ends after 3 of its 5 items",
            ),
            ("dx g_huge.Count(),d", "268435456"),
        ],
    );
    let answers = containers("x86")
        .run(["dx g_cyclicSet", "dx g_cutList", "dx g_huge.Sum()", "dx g_huge[200000000]"])
        .answers;
    let endings = [
        "[0x1]=2 | The container is corrupt: it has a cycle, at the node",
        "[0x1]=2 | [0x2]=Unable to read memory",
    ];
    for (answer, ending) in answers.iter().zip(endings) {
        assert!(brief(answer).contains(ending), "{answer}");
    }
    assert!(
        answers[2..].iter().all(|it| it.ends_with("the container is corrupt, or not in the dump")),
        "{answers:?}"
    );
}

#[test]
fn the_raw_view_has_the_members() {
    let [shown, raw] = containers("x64").run(["dx -r2 g_pair", "dx -n g_pair"]).answers;

    assert!(
        shown.lines().nth(1).unwrap().starts_with("    [<Raw View>]     [Type: std::pair<int,bool>]"),
        "{shown}"
    );
    assert_eq!(shown.lines().count(), 4, "it stays closed: {shown}");
    assert_eq!(brief(&raw), " | [+0x000] first=7 | [+0x004] second=true");
}

#[test]
fn containers_that_msvc_built() {
    let Some(corpus) = corpus() else { return };
    let answers = wdbg(corpus.join("user/kdlib-wow64-full/targetapp_stacktest_wow64.dmp"))
        .run([
            "dx -r0 targetapp!g_stdString",
            "dx -r0 targetapp!g_stdWString",
            "dx targetapp!g_stdList,view(simple)",
        ])
        .answers;
    assert_eq!(
        answers.map(|it| brief(&it)),
        ["\"testString\"", "\"testWcharString\"", "{ size=3 } | [0x0]=1 | [0x1]=2 | [0x2]=3"]
    );
}
