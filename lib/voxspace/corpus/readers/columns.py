"""Give each column of a table its role, and refuse a table in which an important one is in doubt."""

import re
from dataclasses import dataclass, field

import pandas as pd

from voxspace.corpus.labels import SPLITS
from voxspace.corpus.listing import some
from voxspace.corpus.readers.delimited import Sheet, seconds
from voxspace.corpus.readers.headings import ROLES, TIMES, hint_of, in_milliseconds, plain, preferred, role_of
from voxspace.errors import InputError

_STATED_ROLES = (*ROLES, *(f"{role}_ms" for role in TIMES), "ignore")
_AUDIO = re.compile(r".\.(wav|flac|mp3|ogg|oga|opus|m4a|sph|aiff?|aac|caf|au|webm|mp4|3gp|amr|wma)$", re.I)
_CLOCK = re.compile(r"\d+:\d\d(:\d\d)?([.,]\d+)?$")
_LIST = re.compile(r"\[|\d[\s;]+[-+.\d]|\d,\s|,.*[,.]|\..*,")


def stated_roles(text: str | None) -> dict[str, str]:
    """Read ``::columns=name:role,name:role``."""
    stated = {}
    for item in text.split(",") if text else ():
        name, _, role = (part.strip() for part in item.rpartition(":"))
        if not name or role.lower() not in _STATED_ROLES:
            raise InputError(
                f"::columns= takes NAME:ROLE, not {item!r}. The roles are {', '.join(_STATED_ROLES)}."
            )
        stated[plain(name)] = role.lower()
    return stated


@dataclass
class Columns:
    """The column of each role, by position.

    Attributes
    ----------
    stated : dict
        The role that the user gave to each plain name.
    rivals : dict
        The role of each column that lost it to another.
    """

    sheet: Sheet
    stated: dict[str, str]
    roles: dict[str, int] = field(default_factory=dict)
    rivals: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        names = self.sheet.names
        if unknown := set(self.stated) - set(map(plain, names)):
            raise InputError(
                f"{self.sheet.where}: no column is called {some(sorted(unknown))}: {some(names)}"
            )
        claims: dict[str, list[int]] = {}
        for i in range(len(names)):
            claims.setdefault(self._claim(i), []).append(i)
        for role in [role for role in ROLES if role in claims]:
            self._settle(role, claims[role])
        for role, fits in (("path", _AUDIO.search), ("split", lambda cell: cell.lower() in SPLITS)):
            fitting = [i for i in self.free() if self.sheet.mostly(i, fits)]
            if role not in self.roles and fitting:
                self._settle(role, fitting)
                self.sheet.notes.append(f"The column {names[self.roles[role]]} was read as the {role}.")
            elif role == "split":
                self.rivals |= dict.fromkeys(fitting, role)

    def _claim(self, i: int) -> str:
        name = plain(self.sheet.names[i])
        if name in self.stated:
            return self.stated[name].removesuffix("_ms")
        role = role_of(self.sheet.names[i])
        if name.startswith("offset") and any(plain(other).startswith("onset") for other in self.sheet.names):
            return "end" if role else ""
        return "" if role == "vector" and not self.holds_lists(i) else role

    def _settle(self, role: str, claimants: list[int]) -> None:
        names = [self.sheet.names[i] for i in claimants]
        best = [name for name in names if plain(name) in self.stated] or preferred(role, names)
        self.roles[role] = claimants[names.index(best[0])]
        tied = [i for i in claimants if self.sheet.names[i] in best and i != self.roles[role]]
        if not all(self._agrees(i, role) for i in tied):
            advice = "rename one"
            if len(set(map(plain, best))) == len(best):
                advice = f"say which, as in {self.option({best[0]: role})} after the path"
            raise InputError(f"{self.sheet.where}: the columns {some(best)} each give the {role}; {advice}")
        self.rivals |= {i: role for i in claimants if i != self.roles[role]}

    def holds_lists(self, i: int) -> bool:
        return self.sheet.mostly(i, lambda cell: _LIST.search(cell) and not re.search(r"[f-mo-z]{2}", cell))

    def free(self) -> list[int]:
        """The columns that nothing has been said of."""
        taken = {*self.roles.values(), *self.rivals}
        names = self.sheet.names
        return [i for i, name in enumerate(names) if i not in taken and plain(name) not in self.stated]

    def option(self, roles: dict[str, str]) -> str:
        """The text that states these roles, beside those already stated."""
        typed = {plain(name): name for name in self.sheet.names}
        merged = self.stated | {plain(name): role for name, role in roles.items()}
        return "::columns=" + ",".join(f"{spelling(typed[name])}:{role}" for name, role in merged.items())

    def unit(self, role: str) -> float:
        """The seconds in one unit of a role's column."""
        name = self.sheet.names[self.roles[role]]
        is_stated_so = self.stated.get(plain(name), "").endswith("_ms")
        return 0.001 if is_stated_so or in_milliseconds(name) else 1.0

    def refuse_doubts(self, doubts: dict[int, str]) -> None:
        """Refuse the table if any column, given with the role that it may have, is in doubt."""
        if not doubts:
            return
        roles = {self.sheet.names[i]: role for i, role in doubts.items()}
        causes = "; ".join(f"the column {name} may give the {role}" for name, role in roles.items())
        uses = {role: name for name, role in reversed(roles.items())}
        used = dict.fromkeys(roles, "ignore") | {name: role for role, name in uses.items()}
        used |= {self.sheet.names[self.roles[role]]: "ignore" for role in uses if role in self.roles}
        needs = ""
        if not uses.keys().isdisjoint(TIMES):
            needs += (
                " Times are seconds or h:mm:ss, or milliseconds with start_ms and end_ms; convert samples."
            )
        if "split" in uses:
            needs += " A split holds train, dev or test."
        raise InputError(
            f"{self.sheet.where}: {causes}. After the path, add {self.option(used)} if so, "
            f"or {self.option(dict.fromkeys(roles, 'ignore'))} if not.{needs}"
        )

    def doubts(self, roles: set[str]) -> dict[int, str]:
        """The unused columns that look like one of `roles`, and could change what is read."""
        found = {i: role for i, role in self.rivals.items() if role in roles and not self._agrees(i, role)}
        for i in self.free():
            role = hint_of(self.sheet.names[i]) or ("start" if self.sheet.mostly(i, _CLOCK.match) else "")
            if role not in roles or not self.sheet.sample[i]:
                continue
            if role in TIMES and not self.sheet.mostly(i, re.compile(r"(?!\d{4}-\d\d-)[\[(]?[-.\d]").match):
                continue  # a date or a word
            if role != "speaker" or "speaker" not in self.roles:
                found[i] = role
        return dict(sorted(found.items()))

    def _agrees(self, i: int, role: str) -> bool:
        """Whether a rival says the same as the column that has the role."""
        pairs = pd.DataFrame([(row[i], row[self.roles[role]]) for _, row, _ in self.sheet.rows()], dtype=str)
        if pairs.empty:
            return True
        if role in ("speaker", "language"):
            return len(pairs.drop_duplicates()) == pairs[0].nunique() == pairs[1].nunique()
        if role in TIMES:
            rival, _ = seconds(pairs[0], 0.001 if in_milliseconds(self.sheet.names[i]) else 1.0)
            chosen, _ = seconds(pairs[1], self.unit(role))
            return bool(((rival.fillna(-1) - chosen.fillna(-1)).abs() < 0.01).all())
        return pairs[0].str.lower().equals(pairs[1].str.lower())

    def notes(self, used: set[int]) -> list[str]:
        """What a reader of the corpus should know of the table, with every column that is not in `used`."""
        names = self.sheet.names
        unused = [name for i, name in enumerate(names) if i not in used and not self.sheet.is_padding(i)]
        return self.sheet.notes + ([f"Columns not used: {some(unused, 200)}."] if unused else [])


def spelling(name: str) -> str:
    """A column's name as it can be typed in an option, with nothing that a shell or a list would take."""
    return re.sub(r"\W+", "_", name).strip("_")
