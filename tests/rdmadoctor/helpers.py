# SPDX-License-Identifier: MIT
import json


class Report:
    """What a run of `rdmadoctor --json` printed."""

    def __init__(self, process):
        assert process.returncode in (0, 1), process.stderr
        self.status = process.returncode
        self.lines = [json.loads(line) for line in process.stdout.splitlines()]
        self.findings = self.events("finding")
        self.ports = {port["device"]: port for port in self.events("port")}
        self.unchecked = " ".join(line["what"] for line in self.events("unchecked"))
        assert self.status == any(finding["severity"] == "error" for finding in self.findings)

    def events(self, kind):
        return [line for line in self.lines if line["event"] == kind]

    def alarms(self):
        """Errors and warnings as text, except that the test machine's memlock limit is left out."""
        return [text_of(finding) for finding in self.findings
                if finding["severity"] != "note" and finding["rule"] != "memlock-limit"]

    def of_rule(self, rule):
        return [text_of(finding) for finding in self.findings if finding["rule"] == rule]

    def expect(self, title, *parts):
        """Assert that every alarm starts with `title`, and that the first has all `parts`."""
        __tracebackhide__ = True
        alarms = self.alarms()
        assert alarms and all(alarm.startswith(title) for alarm in alarms), alarms
        for part in parts:
            assert part in alarms[0]


def text_of(finding):
    details = [detail["text"] for detail in finding["details"]]
    return "\n".join([f"{finding['severity']}[{finding['rule']}]: {finding['message']}", *details,
                      f"fix: {finding['fix']}"])


def doctor(target, *arguments, prefix=(), **options):
    return Report(target.run([*prefix, "rdmadoctor", "--json", *arguments], check=False, **options))


def after(script, *wrapper):
    """A prefix that runs a shell script first."""
    return [*wrapper, "sh", "-ec", f'{script}\nexec "$@"', "sh"]
