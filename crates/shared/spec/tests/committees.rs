//! Committees and tables as teams keep them, and the plans or the errors that they give.
#![allow(clippy::unwrap_used)]

use std::{io, time::Duration};

use quorumbench_spec::{
    Spec,
    plan::Plan,
    topology::{Origin, regions},
};

const HEADER: &str = "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {name: test, labels: {team: core}}\nspec:\n";
const CLEAN: &str = "name,stake,site,cpu,bandwidth\n\
                     a,1500.5,us-east-1,2,1Gbit\n\
                     b,20,eu-west-1,0.5,1.5Gbit\n\
                     \"c, inc\",300,us-east-1,,\n\
                     d,4,eu-west-1,4,100Mbit\n";

/// `spec` starts on line 5.
fn plan_with(spec: &str, sets: &[&str], files: &[(&str, &[u8])]) -> Result<Plan, String> {
    let body: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    let sets: Vec<_> = sets.iter().map(|set| set.to_string()).collect();
    let read = |name: &str| {
        let file = files.iter().find(|(known, _)| *known == name);
        file.map(|(_, bytes)| bytes.to_vec())
            .ok_or(io::ErrorKind::NotFound.into())
    };
    match Plan::all_from_yaml(&format!("{HEADER}{body}"), &sets, Some(&read)) {
        Ok(mut plans) => Ok(plans.remove(0)),
        Err(problems) => Err(problems
            .iter()
            .map(|it| it.render("m.yaml") + "\n")
            .collect()),
    }
}

fn plan(spec: &str) -> Result<Plan, String> {
    plan_with(spec, &[], &[])
}

fn from_file(content: impl AsRef<[u8]>) -> Result<Plan, String> {
    plan_with(
        "committee: {file: c.csv}",
        &[],
        &[("c.csv", content.as_ref())],
    )
}

fn with_table(sites: &str, table: &str) -> Result<Plan, String> {
    let spec = format!("network: {{regions: [{sites}], roundTrips: t.csv}}");
    plan_with(&spec, &[], &[("t.csv", table.as_bytes())])
}

fn only(plan: Result<Plan, String>) -> Spec {
    plan.unwrap().cells.remove(0)
}

fn warnings(plan: &Plan) -> String {
    plan.warnings.iter().map(|it| format!("{it}\n")).collect()
}

fn millis(spec: &Spec, from: usize, to: usize) -> f64 {
    spec.topology().round_trip(from, to).as_micros() as f64 / 1e3
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in: {text}");
    }
}

#[test]
fn each_validator_has_its_own_stake_site_cores_and_upload() {
    let spec = only(plan_with(
        "committee: {file: c.csv}\nresources: {cpu: 8}\nnetwork: {bandwidth: 10Gbit}",
        &[],
        &[("c.csv", CLEAN.as_bytes())],
    ));
    let topology = spec.topology();
    assert_eq!(topology.stakes(), [15_005, 200, 3_000, 40]);
    assert_eq!(topology.name(2), Some("c, inc"));
    assert_eq!(topology.sites(), ["us-east-1", "eu-west-1"]);
    assert_eq!([1, 2].map(|it| topology.cores(it).unwrap().0), [500, 8_000]);
    assert_eq!(
        [1, 2].map(|it| topology.upload(it).unwrap().as_mbit()),
        [1_500.0, 10_000.0]
    );
    assert_eq!(
        Some(topology.round_trip(0, 1)),
        regions::round_trip("us-east-1", "eu-west-1")
    );
}

#[test]
fn a_file_as_people_save_it_plans_like_the_clean_one() {
    let german = "Name;STAKE (Token);Site;Cores;Upload (Gbit)\n\
                  a;1.500,5;US-East-1;2;1\nb;20;eu-west-1;0,5;1,5\nc, inc;300;us-east-1;;\nd;4;eu-west-1;4;100 Mbit/s\n";
    let utf16: Vec<u8> = format!("\u{feff}{}", german.replace(';', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let variants = [
        german.into(),
        format!("sep=;\n{german}").into(),
        utf16,
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        format!("Our validators, August\n\n{CLEAN}").into(),
        format!("Stake,,,,\n,,,,\n{CLEAN}").into(),
        CLEAN.replace('\n', ",\n\n,,,,\n").into(),
        CLEAN.replace("1500.5", "\"1,500.50\"").into(),
        format!("{CLEAN}Total,1824.5\n").into_bytes(),
    ];
    let clean = only(from_file(CLEAN));
    for variant in variants {
        let shown = String::from_utf8_lossy(&variant).into_owned();
        assert_eq!(
            from_file(&variant).map(|it| it.cells),
            Ok(vec![clean.clone()]),
            "{shown}"
        );
    }
    for bare in [
        "1.5\n2\n3\n40",
        "Stakes\n\n1,5\n2\n3\n40\n",
        "1.5%\n2%\n3%\n40%",
        "1.5,\n2,\n3,\n4E+1,\n",
    ] {
        assert_eq!(
            only(from_file(bare)).topology().stakes(),
            [15, 20, 30, 400],
            "{bare}"
        );
    }
}

#[test]
fn a_site_is_the_same_however_its_accents_are_saved() {
    let with = |site: &str| only(with_table("São Paulo", &format!(",{site}\n{site},8\n")));
    assert_eq!(with("Sa\u{303}o Paulo"), with("São Paulo"));
}

#[test]
fn a_trace_is_read_from_its_rates_and_never_from_its_times() {
    let with = |text: &str| {
        let files = [("trace.csv", text.as_bytes())];
        plan_with("load: {trace: trace.csv}", &[], &files)
    };
    let listed = only(plan("load: {trace: [50, 70]}"));
    assert_eq!(only(with("Second;TPS\n0;50\n1;70\n")), listed);
    assert_eq!(only(with("rate\n50\n70\n")), listed);
    assert_has(&with("second\n0\n1\n").err().unwrap(), &["only times"]);
}

#[test]
fn a_file_that_could_be_misread_is_refused_with_its_cause() {
    for (content, cause) in [
        (
            "name;stake\na;1.500\nb;2.250\nc;800\nd;9",
            "`1.500` may separate thousands or decimals",
        ),
        ("name,stake\na,1,5\nb,2\nc,3\nd,4", "line 2: it has 3 cells"),
        (
            "name,stake\n\n\na,1\nb,\nc,3\nd,4",
            "line 5: it has no stake",
        ),
        (
            "name,stake\na,1\nb,-2\nc,3\nd,4",
            "line 3: `-2` is not a stake",
        ),
        (
            "name,bonded\na,1\nb,2\nc,3\nd,4",
            "no column is called `stake`",
        ),
        ("a,1\nb,2\nc,3\nd,4", "no header"),
        ("stake,Stake\n1,2\n", "two columns are called"),
        ("stake,lat\n1,2\n", "both `latitude` and `longitude`"),
        ("1\n2\n3", "this makes 3 validators"),
        ("\n\n", "it is empty"),
        ("{\"result\": {}}", "no list of `validators`"),
    ] {
        assert_has(
            &from_file(content).unwrap_err(),
            &["m.yaml:5: spec.committee.file", cause],
        );
    }
    assert_has(
        &from_file(b"name,stake\nZ\xfcrich,1").unwrap_err(),
        &["not UTF-8"],
    );
    assert_has(
        &from_file(vec![b'1'; 17 << 20]).unwrap_err(),
        &["over 16 MiB"],
    );
}

#[test]
fn stake_stays_exact_in_any_unit() {
    let wei = 32_000_000_000_000_000_001_u128;
    let list = format!("[{wei}, \"9007199254740993\", 1e18, 7]");
    let exact = [wei, (1 << 53) + 1, 10u128.pow(18), 7];
    let planned = plan(&format!("stake: {list}")).unwrap();
    assert_eq!(planned.cells[0].topology().stakes(), exact);
    let again = Plan::from_yaml(&planned.resolved_manifest(), &[]).unwrap();
    assert_eq!(again.runs, planned.runs);
    // A float has only 17 of these digits.
    let spec = only(plan("stake: [22379189.168553591234, 0.5, 1, 2]"));
    assert_eq!(spec.topology().stake(0), 22_379_189_168_553_591_234);
    assert_has(
        &plan("stake: [1e30, 0.00001, 1, 2]").unwrap_err(),
        &["stake[0]", "34 digits"],
    );
}

#[test]
fn what_is_left_out_is_said() {
    let entry = |name, stake: u64, delinquent| serde_json::json!({"identityPubkey": name, "activatedStake": stake, "delinquent": delinquent});
    let solana = serde_json::json!({"validators": [
        entry("a", 10, false), entry("late", 25, true), entry("b", 5, false), entry("idle", 0, false),
        entry("c", 30, false), entry("d", 20, false), entry("e", 10, false),
    ]});
    let file = solana.to_string();
    let plan = plan_with(
        "committee: {file: s.json, top: 4}",
        &[],
        &[("s.json", file.as_bytes())],
    )
    .unwrap();
    assert_eq!(plan.cells[0].topology().stakes(), [10, 30, 20, 10]);
    assert_has(
        &warnings(&plan),
        &[
            "delinquent: 1 validators, with 25.00%",
            "zero stake",
            "`idle`",
            "beyond the largest 4: 1 validators, with 6.7%",
        ],
    );
}

#[test]
fn cometbfts_pages_must_make_the_whole_set() {
    let page = |height: &str, names: [&str; 2]| {
        let validators = names
            .map(|name| serde_json::json!({"address": name, "voting_power": "9007199254740993"}));
        serde_json::json!({"result": {"block_height": height, "validators": validators, "count": "2", "total": "4"}}).to_string()
    };
    let first = page("7", ["A", "B"]);
    let whole = only(from_file(first.clone() + &page("7", ["C", "D"])));
    assert_eq!(whole.topology().stakes(), [(1 << 53) + 1; 4]);
    assert_has(&from_file(&first).unwrap_err(), &["2 of the set's 4"]);
    assert_has(
        &from_file(first.repeat(2)).unwrap_err(),
        &["on two of its pages"],
    );
    assert_has(
        &from_file(first + &page("8", ["C", "D"])).unwrap_err(),
        &["different heights"],
    );
}

#[test]
fn settings_that_would_override_each_other_are_refused() {
    let placed = "committee: {members: [{count: 5, site: us-east-1}]}";
    for (spec, field) in [
        (
            format!("{placed}\nvalidators: 4"),
            "spec.validators: the committee has 5",
        ),
        (format!("{placed}\nstake: [1, 1, 1, 1, 1]"), "spec.stake"),
        (
            format!("{placed}\nnetwork: {{regions: [eu-west-1]}}"),
            "spec.network.regions",
        ),
        (
            format!("{placed}\nnetwork: {{profile: aws-4-regions}}"),
            "spec.network.profile",
        ),
        (
            "committee: {file: c.csv, members: [{count: 4}]}".into(),
            "spec.committee.file",
        ),
        (
            "committee: {top: 4}".into(),
            "spec.committee: give its `file`",
        ),
        (
            "committee: {members: [{count: 3, stake: 2}, {name: x}]}".into(),
            "members[1].stake",
        ),
        (
            "committee: {members: [{count: 3, site: us-east-1}, {name: x}]}".into(),
            "(`x`): it has no site",
        ),
        (
            "committee: {members: [{count: 1000}, {}]}".into(),
            "`committee.top`",
        ),
        (
            "network: {roundTrips: \",a\\na,1\"}".into(),
            "no validator has a site",
        ),
    ] {
        assert_has(&plan(&spec).unwrap_err(), &[field]);
    }
}

#[test]
fn tables_of_every_shape_give_each_direction_its_own_round_trip() {
    for table in [
        ",New York,Tokyo\nNew York,1,150.5\nTokyo,170,2\n",
        "New York,Tokyo\nNew York,1,150.5\nTokyo,170,2\n",
        "Ping in ms\n\nSite;NEWYORK;tokyo;\nnew_york;1;150,5;\nTokyo;170 ms;2;\n",
        "From,To,Bitrate,RTT (ms)\nNewYork,Tokyo,9,150.5\nTokyo,NewYork,9,170\nTokyo,Tokyo,9,2\nNewYork,NewYork,9,1\n",
    ] {
        let plan = with_table("New York, Tokyo", table).unwrap();
        let pairs = [(0, 1), (1, 0), (0, 2), (1, 3)];
        assert_eq!(
            pairs.map(|(from, to)| millis(&plan.cells[0], from, to)),
            [150.5, 170.0, 1.0, 2.0],
            "{table}"
        );
        assert_eq!(warnings(&plan), "");
    }
}

#[test]
fn a_zero_or_a_gap_is_filled_with_a_warning_or_refused() {
    let table = ",a,b,c,hub,far\na,0,40,0,10,\nb,n/a,,50,,\nc,0,60,,15,\nhub,10,,15,,\nfar,,,,,\n";
    let plan = with_table("a, b, c", table).unwrap();
    let pairs = [(1, 0), (0, 2), (0, 3)];
    assert_eq!(
        pairs.map(|(from, to)| millis(&plan.cells[0], from, to)),
        [40.0, 25.0, 3.0]
    );
    assert_has(
        &warnings(&plan),
        &[
            "other direction's round trip from b to a",
            "other sites from a to c, c to a",
            "3ms within a\n",
        ],
    );
    assert_has(
        &with_table("a, far", table).unwrap_err(),
        &["no round trip from a to far"],
    );
    assert_has(
        &with_table("a, hubb", table).unwrap_err(),
        &["regions[1]", "did you mean `hub`?"],
    );
    assert_has(
        &with_table("a, b", ",a,b\na,1,fast\n").unwrap_err(),
        &["t.csv: line 2: `fast`"],
    );
    assert_has(
        &with_table("a, b", "from,to,rtt\na,b,5\na,b,6\n").unwrap_err(),
        &["line 3: an earlier entry"],
    );
}

#[test]
fn another_clouds_region_gets_no_suggestion() {
    let error = |region| plan(&format!("network: {{regions: [{region}]}}")).unwrap_err();
    for region in [
        "us-east1",
        "europe-west1",
        "eastus",
        "westeurope",
        "eu-frankfurt-1",
        "us-east-4",
        "ap-southeast-9",
        "fsn1",
    ] {
        assert!(!error(region).contains("did you mean"), "{}", error(region));
        assert_has(&error(region), &["network.roundTrips"]);
    }
    assert_has(&error("us-eats-1"), &["did you mean `us-east-1`?"]);
}

#[test]
fn coordinates_give_estimates_that_are_marked_so() {
    let file = "stake;city;lat;lon\n1;London;51,51;-0,13\n1;london;51,6;-0,2\n1;London;42,98;-81,25\n1;;40,71;-74,01\n";
    let plan = from_file(file).unwrap();
    let spec = &plan.cells[0];
    assert_eq!(
        spec.topology().sites(),
        ["London", "London (42.98,-81.25)", "40.71,-74.01"]
    );
    assert_eq!(millis(spec, 0, 1), 3.0);
    // London is 5,570 km from New York.
    assert!((millis(spec, 0, 3) - (3.0 + 55.7 * 1.7)).abs() < 0.2);
    assert_eq!(spec.topology().origin(0, 3), Origin::Estimate);
    assert_has(&plan.notes().join("\n"), &["estimated from coordinates"]);
    assert!(
        regions::names()
            .iter()
            .all(|region| regions::coordinates(region).is_some())
    );
}

#[test]
fn faults_choose_by_site_and_by_stake() {
    let committee = "committee: {members: [{stake: 5, count: 4, site: eu-west-1}, {stake: 10, count: 5, site: us-east-1}, \
                     {stake: 18, site: eu-west-1}, {stake: 12, site: us-east-1}]}\nduration: 10m";
    let with = |fault: &str| plan(&format!("{committee}\nfaults: [{{kind: crash, {fault}}}]"));
    let victims = |fault: &str| {
        let plan = with(fault).unwrap();
        let each_repeat = plan.runs.iter().map(|run| {
            let spec = &run.parameters;
            spec.drawn_faults(&run.leader_order())[0].victims(spec.topology())
        });
        each_repeat.collect::<Vec<_>>()
    };
    assert_eq!(victims("site: EU-west-1"), [[0, 1, 2, 3, 9]; 3]);
    assert_eq!(victims("stake: 30%, pick: largest"), [[9, 10]; 3]);
    assert_eq!(victims("stake: 29%, pick: largest"), [[9]; 3]);
    assert_eq!(
        victims("site: us-east-1, validators: 2, pick: largest"),
        [[4, 10]; 3]
    );
    let spec = only(with("stake: 20%"));
    for drawn in victims("stake: 20%") {
        assert!((16..=20).contains(&spec.topology().stake_of(drawn)));
    }
    let notes = with("validators: f, pick: largest")
        .unwrap()
        .notes()
        .join("\n");
    assert_has(
        &notes,
        &["takes 2 of 11 validators, with 30% of the stake and 18.2% of the load"],
    );
    for (fault, cause) in [
        ("site: us-west-1", "no validator is at"),
        ("stake: 10%, pick: largest", "already has more stake"),
        ("stake: 10%, validators: 1", "give either"),
        ("site: eu-west-1, validators: 6", "this site has only 5"),
    ] {
        assert_has(&with(fault).unwrap_err(), &[cause]);
    }
}

#[test]
fn a_rendered_manifest_plans_the_same_runs_without_its_files() {
    let members = "name,stake,site\n\"x: {y}\",1.5,New York\n'007,2,\"a, \"\"b\"\"\"\n=1+1,3,New York\nnull,4,New York\n1e3,5,New York\n";
    let table = ",NewYork,\"a, \"\"b\"\"\",unused\nNewYork,1,30,9\n\"a, \"\"b\"\"\",,1,9\n";
    let spec = "committee: {file: c.csv}\nnetwork: {roundTrips: t.csv}\nmatrix: {signatures.scheme: [ed25519, bls-multi]}";
    let files = [("c.csv", members.as_bytes()), ("t.csv", table.as_bytes())];
    let planned = plan_with(spec, &["load.rate=77"], &files).unwrap();
    let rendered = planned.resolved_manifest();
    assert_eq!(rendered.matches("members:").count(), 1);
    assert!(rendered.contains("team: core") && !rendered.contains("unused"));
    for (text, sets) in [(&rendered, &Vec::new()), (&planned.manifest, &planned.sets)] {
        let again = Plan::from_yaml(text, sets).unwrap();
        assert_eq!(again.runs, planned.runs);
        assert_eq!(warnings(&again), "");
    }
    let unrendered = Plan::from_yaml(&format!("{HEADER}  committee: {{file: /etc/passwd}}"), &[]);
    assert_has(&unrendered.unwrap_err()[0].message, &["quorumbench render"]);
}

#[test]
fn a_matrix_may_vary_the_file_or_the_top() {
    let files: [(&str, &[u8]); 2] = [
        ("now.csv", b"1\n2\n3\n4\n5"),
        ("then.csv", b"1\n2\n3\n4\n6"),
    ];
    let labels = |spec| plan_with(spec, &["repeats=1"], &files).unwrap().labels();
    assert_eq!(
        labels("matrix: {committee.file: [now.csv, then.csv]}"),
        ["committee=now repeat=0", "committee=then repeat=0"]
    );
    assert_eq!(
        labels("committee: {file: now.csv}\nmatrix: {committee.top: [4, 5]}"),
        ["validators=4 repeat=0", "validators=5 repeat=0"]
    );
}

#[test]
#[cfg_attr(not(has_test_data), ignore = "QUORUMBENCH_TEST_DATA is not set")]
fn real_committees_plan_as_they_are() {
    let folder = std::env::var("QUORUMBENCH_TEST_DATA").unwrap() + "/committees/";
    let read = |name: &str| std::fs::read(folder.clone() + name).unwrap();
    for (file, validators, hold_a_third) in [
        ("solana-validators.json", 684, 18),
        ("cometbft-validators.json", 100, 5),
        ("sui-validators.csv", 106, 16),
        ("aptos-stake.dat", 104, 13),
    ] {
        let note = format!(
            "{validators} validators; a third of the stake is held by the largest {hold_a_third}"
        );
        assert_has(&from_file(read(file)).unwrap().notes()[0], &[&note]);
    }
    let files = [
        ("c.csv", read("sui-validators.csv")),
        ("t.csv", read("wonderproxy-cities.csv")),
    ];
    let files = files
        .each_ref()
        .map(|(name, bytes)| (*name, bytes.as_slice()));
    let spec = only(plan_with(
        "committee: {file: c.csv}\nnetwork: {roundTrips: t.csv}",
        &[],
        &files,
    ));
    let topology = spec.topology();
    // London to Amsterdam is in the table, and Beauharnois is not.
    assert_eq!(
        [topology.origin(2, 3), topology.origin(2, 1)],
        [Origin::Table, Origin::Estimate]
    );
    assert!(topology.shortest_round_trip() > Duration::ZERO);
}
