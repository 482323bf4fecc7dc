"""Writes docs/findings.md and its plots from stored results, after running the studies that are named.

Usage: main.py BINARY [all | missing | STUDY...]. An interrupted study goes on where it stopped.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import claims
import plots
import sections
import studies
from pages import fill, table
from results import ROOT, scheme_error
from studies import REPEATS, STUDIES, has_run

PAGE = ROOT / "docs/findings.md"


def section(write: Callable[[], str], *needs: str) -> str:
    missing = [sections.link(name) for name in needs if not has_run(name)]
    return f"Not run yet: {', '.join(missing)}." if missing else write()


def page() -> str:
    def settings(name: str) -> list[str]:
        study = STUDIES[name]
        return [sections.link(name), study.backend, " ".join(f"`{it}`" for it in study.settings)]

    environments = [studies.stored(name)["environment"] for name in STUDIES if has_run(name)]
    machines = sorted({"{cores} cores of an {cpu}".format(**it) for it in environments})
    return fill(
        "page.md",
        margin=f"{claims.MARGIN:.0%}",
        repeats=REPEATS,
        scheme_error=f"{scheme_error():.0%}",
        four_regions=section(sections.four_regions, "latency"),
        map=section(sections.crossover_map, "crossover"),
        eddsa_vs_bls=sections.verdicts(claims.EDDSA_VS_BLS),
        curves=section(sections.curves, "eddsa", "bls"),
        better_design=section(sections.better_design, "better-design"),
        which_signature_scheme=sections.verdicts(claims.WHICH_SIGNATURE_SCHEME),
        moonshot=section(sections.moonshot, "moonshot"),
        jumbo=sections.verdicts(claims.JUMBO),
        bad_signers=section(sections.bad_signers, "bad-signatures"),
        search_check=section(sections.search_check, "search-check"),
        capacities=section(sections.capacities, "global-64"),
        capacities_at_256=section(sections.capacities_at_256, "jumbo-256", "fin-256", "dumbo-ng-256"),
        transport_protocols=sections.verdicts(claims.TRANSPORT_PROTOCOLS),
        loss=section(sections.loss, "loss"),
        timers=section(sections.timers, "timeouts"),
        machines=f"The studies ran on {' and '.join(machines)}. " if machines else "",
        settings=table([["study", "backend", "`--set`"], *map(settings, STUDIES)]),
    )


def write() -> None:
    PAGE.write_text(page())
    for draw, needs in plots.OF_FINDINGS:
        if has_run(*needs):
            draw()


def main(binary: str, again: list[str]) -> None:
    if unknown := set(again) - {"all", "missing", *STUDIES}:
        sys.exit(f"AGAIN: there is no study {min(unknown)}; name all, missing, or some of {', '.join(STUDIES)}")
    for name in STUDIES:
        if "all" in again or name in again or ("missing" in again and not has_run(name)):
            studies.run(Path(binary).resolve(), name)
            PAGE.write_text(page())
    write()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
