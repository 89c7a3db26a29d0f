"""Fail if a test was skipped in one of pytest's JUnit reports and ran in none of them."""

import sys
from xml.etree import ElementTree


def main(reports: list[str]) -> None:
    ran, skipped = set(), {}
    for report in reports:
        for case in ElementTree.parse(report).iter("testcase"):
            # A module that is skipped as a whole has no class name, and its own name in place of a test's.
            module, skip = case.get("classname"), case.find("skipped")
            name = "::".join(filter(None, (module, case.get("name"))))
            if skip is None or skip.get("type") == "pytest.xfail":
                ran |= {module, name}
            else:
                skipped[name] = skip.text
    if never := sorted(skipped.keys() - ran):
        sys.exit("\n".join(f"Never ran: {name} ({skipped[name]})" for name in never))


if __name__ == "__main__":
    main(sys.argv[1:])
