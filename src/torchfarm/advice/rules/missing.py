"""Something that the installed release of a package lacks, and whether to move up or down for it."""

from dataclasses import dataclass, replace
from functools import partial

from torchfarm.advice.constraints import PYTHON, Constraints, require
from torchfarm.advice.planner.releases import Releases, releases_for
from torchfarm.advice.rules.lookup import ErrorContext, Explanation, runs
from torchfarm.advice.rules.origins import Asker
from torchfarm.advice.rules.ranges import is_in, moves_of, moves_of_asker, supplied_by_anyattn
from torchfarm.facts.contents.lookup import Presence
from torchfarm.facts.results.version_order import version_key
from torchfarm.facts.stack import BUILT_FOR_TORCH, TORCH, TRITON


@dataclass(frozen=True)
class Missing:
    path: str
    presence: Presence
    asker: Asker
    context: ErrorContext

    @property
    def package(self) -> str:
        return self.presence.package

    @property
    def theirs(self) -> str | None:
        return self.context.machine.release_of(self.package)

    @property
    def is_in_their_release(self) -> bool:
        return bool(self.theirs and is_in(self.theirs, self.presence))

    @property
    def came_or_went(self) -> bool:
        return bool(self.presence.has and self.presence.lacks) and not self.is_in_their_release

    def explained(self, case: str | None, *cures: Constraints, **more: str) -> Explanation:
        has, lacks = self.presence.has, self.presence.lacks
        values = {
            "package": "Python" if self.package == PYTHON else self.package,
            "path": self.path,
            "asker": self.asker.title,
            "having": runs(has, lacks),
            "lacking": runs(lacks, has),
            "theirs": self.theirs or "",
        }
        facts = {"releases-with-name": has, "releases-without-name": has and lacks, "their-release": self.theirs}
        return Explanation(case, values | more, tuple(fact for fact, holds in facts.items() if holds), cures=cures)

    def up_or_down(self, word: str, cases: str = "name") -> Explanation:
        """Explains whether to upgrade or downgrade the package.

        Moving the asker is the cure where that would change much.
        """
        presence, asker = self.presence, self.asker
        start = version_key(self.theirs or presence.lacks[-1])
        newer = [release for release in presence.has if version_key(release) > start]
        cures = [*moves_of(presence, asker, self.context), *supplied_by_anyattn(self.path)]
        if self.package == TORCH and asker.package in BUILT_FOR_TORCH and self.theirs:
            cures.insert(0, require(asker.package) & Constraints(checked=frozenset([asker.package])))
        elif newer and asker.package and self._is_refused_at_import:
            cures.append(Constraints(checked=frozenset([asker.package])))
        went = None
        if TORCH in (self.package, asker.package) and {self.package, asker.package} & {*BUILT_FOR_TORCH, TRITON}:
            explanation = self.explained("name-out-of-step", *cures)
        elif newer:
            explanation = self.explained(f"{cases}-not-yet", *cures, release=newer[0])
        else:
            gone = next(each for each in presence.lacks if version_key(each) > version_key(presence.has[-1]))
            explanation = self.explained(f"{cases}-removed", *cures, release=presence.has[-1], gone=gone)
            went = release.date if (release := self._releases.find(self.package, gone)) else None
        return replace(explanation, slow_cures=(partial(moves_of_asker, asker, word, self.context, not newer, went),))

    @property
    def _releases(self) -> Releases:
        return releases_for(self.context.machine, self.context.machine.python, self.context.sources)

    @property
    def _is_refused_at_import(self) -> bool:
        """Whether the catalog knows that the asker's release refuses the user's version of the package."""
        asker, frame = self.asker.package or "", self.asker.frame
        version = self.context.machine.release_of(asker)
        is_known = frame and frame.function == "<module>" and self.context.sources.catalog.is_shipped(asker)
        if not (is_known and version and self.theirs):
            return False
        return not self._releases.accepts(asker, version, self.package, self.theirs)
