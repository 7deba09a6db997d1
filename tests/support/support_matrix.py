"""With --support-table, writes the test results into the two tables of docs/tools.md."""

import re

import pytest

from support.paths import ROOT
from support.programs import PROGRAMS

TOOLS_PAGE = ROOT / "docs" / "tools.md"
NOT_APPLICABLE = "does not apply"
# Cell text and failure reason, keyed by the test's line number and title, and then by program.
conformance_results: dict[tuple[int, str], dict[str, tuple[str, str]]] = {}
# Whether all tests of a feature passed, keyed by program and then by feature.
no_profile_results: dict[str, dict[str, bool]] = {}


def mark_supported_feature(feature: str, program: str | None = None) -> pytest.MarkDecorator:
    """Marks a test for the no-profile table. `program` defaults to the test's `library` parameter."""
    return pytest.mark.supported_feature(feature, program)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "supported_feature(feature, program): see support/support_matrix.py")


def pytest_runtest_setup(item: pytest.Function) -> None:
    for mark in item.iter_markers("supported_feature"):
        feature, program = mark.args
        item.user_properties += [
            ("feature", feature),
            ("program", program or item.callspec.params["library"]),
        ]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--support-table", action="store_true", help=__doc__)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    properties = {name: str(value) for name, value in report.user_properties}
    if "feature" in properties and (report.when == "call" or not report.passed):
        features = no_profile_results.setdefault(properties["program"], {})
        features[properties["feature"]] = features.get(properties["feature"], True) and report.passed
    if report.when != "call" or "check" not in properties:
        return
    if hasattr(report, "wasxfail"):
        cell = ("no", report.wasxfail)
    elif report.skipped:
        cell = ("n/a" if NOT_APPLICABLE in str(report.longrepr) else "not run", "")
    else:
        cell = ("yes" if report.passed else "FAILED", "")
    conformance_results.setdefault((report.location[1] or 0, properties["check"]), {})[
        properties["program"]
    ] = cell


def render_conformance_table() -> str:
    rows = [["Check", *(f"`{name}`" for name in PROGRAMS)], ["---"] * (len(PROGRAMS) + 1)]
    reasons: dict[str, int] = {}
    for (_, title), cells in sorted(conformance_results.items()):
        rows.append([title])
        for mark, reason in (cells.get(name, ("not run", "")) for name in PROGRAMS):
            if reason:
                footnote = reasons.setdefault(reason, len(reasons) + 1)
                rows[-1].append(f"**no** ({footnote})")
            else:
                rows[-1].append(mark)
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return table + "\n" + "".join(f"{number}. {reason}\n" for reason, number in reasons.items())


def render_no_profile_table() -> str:
    rows = ["| Program or library | What works |\n| --- | --- |\n"]
    for program in sorted(no_profile_results, key=lambda name: name.lstrip("@")):
        features = sorted(no_profile_results[program].items())
        cell = "; ".join(feature if passed else f"**not** {feature}" for feature, passed in features)
        rows.append(f"| {program} | {cell} |\n")
    return "".join(rows)


def pytest_sessionfinish(session: pytest.Session) -> None:
    if session.config.getoption("--support-table") and not hasattr(session.config, "workerinput"):
        tables = {"results": render_conformance_table(), "no profile": render_no_profile_table()}
        table_pattern = re.compile(r"(<!-- (results|no profile) -->\n).*?(?=<!-- end -->)", re.DOTALL)
        TOOLS_PAGE.write_text(
            table_pattern.sub(lambda match: match[1] + tables[match[2]], TOOLS_PAGE.read_text())
        )
