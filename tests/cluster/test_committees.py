"""Committees from files, which `quorumbench render` makes whole."""

import hashlib
import json

from cluster import apply, call, fetch, finished, get, kubectl, manifest, progress, status, until

MEMBERS = """\
name,stake,site,latitude,longitude,cpu,bandwidth
Tōkyō One,17000000000000001,Den’enchōfu,35.6,139.67,500m,40Mbit
"Smith, Jones & Co",16000000000000000.5,New York,40.71,-74.01,300m,40Mbit
{{workflow.name}},15000000000000000,Zürich,47.37,8.54,300m,20Mbit
Québec,14000000000000000,Montréal,45.5,-73.6,400m,20Mbit
Too small,5,Zürich,47.37,8.54,300m,20Mbit
"""


def rendered(folder, name, members, committee, **spec):
    (folder / "members.csv").write_text(members, encoding="utf-8")
    (folder / "m.yaml").write_text(manifest(name, committee={"file": "members.csv", **committee}, **spec))
    return call("quorumbench", "render", folder / "m.yaml")


def test_a_rendered_committee_runs_with_its_own_sites_cores_and_uploads(tmp_path):
    # The built-in emulator, since this node's kernel may lack netem.
    text = rendered(tmp_path, "real", MEMBERS, {"top": 4}, network={"emulator": "builtin"}, warmup="3s")
    kubectl("apply", "-f", "-", stdin=text)

    def whole_committee():
        pods = get("pods", "-l", "quorumbench.io/validator")["items"]
        return len(pods) == 4 and sorted(pods, key=lambda pod: pod["metadata"]["name"])

    pods = until("the committee has its pods", whole_committee)
    limits = [pod["spec"]["containers"][0]["resources"]["limits"]["cpu"] for pod in pods]
    assert limits == ["500m", "300m", "300m", "400m"]
    assert pods[0]["metadata"]["labels"]["quorumbench.io/region"] == "Site.0"
    assert pods[0]["metadata"]["annotations"]["metrics.quorumbench.io/region"] == "Den’enchōfu"

    ending = finished("real")
    assert ending["phase"] == "Succeeded", ending
    (run,) = fetch(ending["workflow"], tmp_path / "out")["runs"]
    assert run["status"] == "ok" and run["transactions"]["committed"] == 1200, run
    members = run["parameters"]["committee"]["members"]
    assert (members[0]["stake"], members[2]["name"]) == ("170000000000000010", "{{workflow.name}}")
    network = run["network"]
    assert len(network["links"]) == 6 and all(link["estimated"] for link in network["links"])
    # Each kind of upload is probed at its validator with the most cores.
    assert [(it["validator"], it["requestedMbit"]) for it in network["uploads"]] == [(3, 20), (0, 40)]
    assert "Smith, Jones &amp; Co" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_thousand_members_reach_the_workflows_first_step(tmp_path):
    def member(index):
        key = hashlib.sha256(str(index).encode()).hexdigest()
        place = index % 100
        return f"{key},{10**16 + index},Den’enchōfu {place},{place / 2},{place}.25,16,1Gbit"

    members = "\n".join([MEMBERS.splitlines()[0], *map(member, range(1000))])
    text = rendered(tmp_path, "thousand", members, {}, storage={"retention": "2GiB"})
    # Keeps a thousand pods from being made. The committee is refused at its NetworkPolicy, which comes first.
    kubectl("create", "quota", "no-committee", "--hard", "count/networkpolicies.networking.k8s.io=0")
    try:
        until("the quota holds", lambda: get("quota", "no-committee").get("status", {}).get("used"), seconds=120)
        kubectl("apply", "--server-side", "-f", "-", stdin=text)
        until("the controller has planned it", lambda: status("thousand").get("phase"))
        planned = status("thousand")
        assert planned["phase"] != "Invalid" and "at most 6 sites, not 100" in " ".join(planned["warnings"]), planned
        name = planned["workflow"]
        stored = get("configmap", name)["data"]["manifest"]
        assert len(stored) > 128 << 10 and len(json.loads(stored)["spec"]["committee"]["members"]) == 1000

        ending = finished("thousand")
        assert progress(name)["runs"] == 1, ending
        (run,) = fetch(name, tmp_path / "out")["runs"]
        assert run["parameters"]["validators"] == 1000 and "quota" in run["reason"], run["reason"]
        kubectl("delete", "experiment", "thousand")
        until("its ConfigMap is gone", lambda: name not in kubectl("get", "configmaps"))
    finally:
        kubectl("delete", "experiment", "thousand", "--ignore-not-found")
        kubectl("delete", "quota", "no-committee")


def test_a_manifest_that_names_a_file_is_told_to_render():
    apply("unrendered", committee={"file": "members.csv"})
    ending = finished("unrendered")
    assert ending["phase"] == "Invalid" and "quorumbench render" in ending["message"], ending


def test_a_stake_may_be_a_whole_number_a_fraction_or_a_string():
    members = [{"stake": stake, "coordinates": "45.5,-73.6"} for stake in (3, 2.5, "17000000000000001", 1)]
    text = manifest("stakes", committee={"members": members})
    kept = json.loads(kubectl("apply", "--dry-run=server", "-o", "json", "-f", "-", stdin=text))
    assert kept["spec"]["committee"]["members"] == members
