"""Reads `[tool.poetry]`, whose version constraints have a syntax of their own."""

import re
from typing import Any


def fields(settings: dict[str, Any]) -> dict[str, Any]:
    table = _table(settings)
    if not table:
        return {}
    needs = dict(table.get("dependencies", {}))
    python = needs.pop("python", "*")
    required = {name: value for name, value in needs.items() if not _is_optional(value)}
    return {
        "name": table.get("name"),
        "python": specifier(python),
        "dependencies": _lines(required),
        "extras": _extras(table, needs),
        "tool_groups": _groups(table),
    }


def _is_optional(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.get("optional"))


def _extras(table: dict[str, Any], needs: dict[str, Any]) -> dict[str, list[str]]:
    """An extra lists names, whose constraints stand among the dependencies."""
    extras = {}
    for extra, names in table.get("extras", {}).items():
        extras[extra] = _lines({name: needs.get(name, "*") for name in names})
    return extras


def _groups(table: dict[str, Any]) -> dict[str, list[str]]:
    groups = {}
    for name, group in table.get("group", {}).items():
        groups[name] = _lines(group.get("dependencies", {}))
    if "dev-dependencies" in table:
        groups["dev"] = _lines(table["dev-dependencies"])
    return groups


def is_application(settings: dict[str, Any]) -> bool:
    """Poetry refuses to build a wheel of one."""
    return _table(settings).get("package-mode") is False


def specifier(constraint: str) -> str:
    """The standard has no form for alternatives, so those give no bound."""
    if "|" in constraint:
        return ""
    clauses = []
    for operator, version in re.findall(r"([\^~<>=!]*) *(\d[\w.*+]*)", constraint):
        if operator in ("^", "~"):
            clauses += [f">={version}", f"<{_next_breaking(operator, version)}"]
        elif operator in ("", "="):
            clauses.append(f"=={version}")
        else:
            clauses.append(operator + version)
    return ",".join(clauses)


def _next_breaking(operator: str, version: str) -> str:
    """`~` allows changes after the second number, and `^` after the first that is not 0."""
    numbers = [int(part) for part in re.findall(r"(?:^|\.)(\d+)", version)]
    kept = numbers[:2] if operator == "~" else _up_to_first_nonzero(numbers[:3])
    kept[-1] += 1
    return ".".join(map(str, kept))


def _up_to_first_nonzero(numbers: list[int]) -> list[int]:
    for place, number in enumerate(numbers):
        if number:
            return numbers[: place + 1]
    return numbers


def _table(settings: dict[str, Any]) -> dict[str, Any]:
    return dict(settings.get("tool", {}).get("poetry", {}))


def _lines(needs: dict[str, Any]) -> list[str]:
    lines = []
    for name, value in needs.items():
        if isinstance(value, str):
            lines.append(name + specifier(value))
        elif isinstance(value, list):  # one constraint for each platform
            lines.append(name)
        elif "version" in value:  # not a path or a repository
            lines.append(_line(name, value))
    return lines


def _line(name: str, table: dict[str, Any]) -> str:
    line = name
    if extras := table.get("extras"):
        line += f"[{','.join(extras)}]"
    line += specifier(table["version"])
    if conditions := _conditions(table):
        line += "; " + " and ".join(conditions)
    return line


def _conditions(table: dict[str, Any]) -> list[str]:
    """As environment markers."""
    conditions = []
    pythons = specifier(table.get("python", ""))
    for operator, version in re.findall(r"([~<>=!]+)([^,]+)", pythons):
        conditions.append(f"python_full_version {operator} '{version}'")
    if "platform" in table:
        conditions.append(f"sys_platform == '{table['platform']}'")
    if "markers" in table:
        conditions.append(f"({table['markers']})")
    return conditions
