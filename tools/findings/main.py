"""Writes docs/findings.md and its plots from stored results, after running the studies that have none.

Usage: main.py BINARY [all | STUDY...]. The studies that are named run again.
"""

import sys
from collections.abc import Iterable
from pathlib import Path
from string import Template

import claims
import crossover
import plots
import studies
from studies import ROOT, STUDIES, Runs

PAGE = ROOT / "docs/findings.md"


def table(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def verdicts(paper: Iterable[claims.Claim]) -> str:
    def row(claim: claims.Claim) -> list[str]:
        study = STUDIES[claim.study]
        manifest = f"[{claim.study}](../experiments/{study.manifest}.yaml)"
        backend = "simulated" if study.backend == "sim" else study.backend
        outcome = ": ".join(filter(None, [claim.outcome.value, claim.reason]))
        return [claim.text, f"{manifest}, {backend}", claim.theirs, claim.ours, outcome]

    return table([["claim", "manifest", "theirs", "ours", "outcome"], *map(row, paper)])


def under_loss(study: str, path: str) -> str:
    def cell(runs: Runs) -> str:
        if any(run["latencyMs"] is None for run in runs.runs):
            return f"{runs.tps:,.0f} / –"
        return f"{runs.tps:,.0f} / {'' if runs.is_ok else '≥ '}{runs.mean('latencyMs.p99'):,.0f}"

    runs = Runs.of(study)
    rows = [["loss", "probed", *(f"`{name}`" for name in runs.values(path))]]
    for loss in runs.values("network.loss"):
        own = runs.where("network.loss", loss)
        probed = f"{own.mean('network.measuredLossPercent'):.2f}%"
        rows.append([loss, probed, *(cell(own.where(path, name)) for name in runs.values(path))])
    return table(rows)


def page() -> str:
    settings = [[name, f"`{study.settings}`"] for name, study in STUDIES.items() if study.settings]
    return Template(Path(__file__).with_name("page.md").read_text()).substitute(
        margin=f"{crossover.MARGIN:.0%}",
        each=crossover.answer(crossover.EACH),
        optimistic=crossover.answer(crossover.OPTIMISTIC),
        slow=crossover.answer(crossover.SLOW),
        latencies=table(crossover.rows()),
        eddsa_vs_bls=verdicts(claims.eddsa_vs_bls()),
        which_signature_scheme=verdicts(claims.which_signature_scheme()),
        jumbo=verdicts(claims.jumbo()),
        transport_protocols=verdicts(claims.transport_protocols()),
        loss=under_loss("loss", "transport.name"),
        timers=under_loss("timeouts", "transport.timers"),
        machines=" and ".join(
            sorted({"{cores} cores of an {cpu}".format(**studies.stored(name)["environment"]) for name in STUDIES})
        ),
        settings=table([["study", "`--set`"], *settings]),
    )


def main(binary: str, again: list[str]) -> None:
    if unknown := set(again) - {"all", *STUDIES}:
        sys.exit(f"AGAIN: there is no study {min(unknown)}; name all, or some of {', '.join(STUDIES)}")
    for name in STUDIES:
        if "all" in again or name in again or not studies.results_file(name).exists():
            studies.run(str(Path(binary).resolve()), name)
    PAGE.write_text(page())
    plots.draw_crossover()
    plots.draw_loss()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
