"""Which packs a run needs, and which of its backtests each finding belongs to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_backtest_audit.auditors.model.brief import Brief
from pytest_backtest_audit.auditors.model.chunks import require_room
from pytest_backtest_audit.auditors.model.listing import fence
from pytest_backtest_audit.auditors.model.outline import Sheet
from pytest_backtest_audit.auditors.model.pipeline import prompts
from pytest_backtest_audit.auditors.model.pipeline.diffs import Diffs
from pytest_backtest_audit.auditors.model.pipeline.inventory import Inventory
from pytest_backtest_audit.auditors.model.pipeline.packs import Pack, Sizes, packs_for
from pytest_backtest_audit.auditors.model.pipeline.proposal import Proposal
from pytest_backtest_audit.auditors.model.pipeline.review import PackReview
from pytest_backtest_audit.auditors.model.pipeline.verification import Stop
from pytest_backtest_audit.auditors.protocol import Context, Leads
from pytest_backtest_audit.findings import Evidence
from pytest_backtest_audit.sources import Project, Source


class Plan:
    """`admit` each source, then take the `reviews`."""

    def __init__(self, project: Project, brief: Brief, context: Context, *, bundles: bool) -> None:
        self._project = project
        self._brief = brief
        self._bundles = bundles
        systems = (
            prompts.proposer(brief.settings.persona, brief.rules),
            prompts.verifier(brief.rules),
        )
        frame = prompts.proposal(fence(""), fence(""), " ")
        room = min(brief.room_for_code(system, frame) for system in systems)
        self._sizes = Sizes(room, brief.settings.pack_tokens)
        self._inventory = Inventory(project, context, brief.keys, self._sizes.block)
        # A copy of the project, such as the merge base, has no change of its own.
        change = context.change if project.root == context.settings.root else None
        self._diffs = change and Diffs(change, project, brief.keys)
        self._sources: list[Source] = []
        self._sheets: dict[str, Sheet] = {}

    def admit(self, source: Source) -> None:
        """Raises if it cannot be read in full."""
        if not source.prose:
            self._project.imports(source)
        require_room(self._reach(source), self._sizes.room)
        self._sources.append(source)

    def reviews(self, leads: Leads) -> Iterator[PackReview]:
        if not self._sources:
            return
        wanted = [source.path for source in self._sources]
        packs = list(packs_for(wanted, self._inventory, self._sizes, bundles=self._bundles))
        self._sheets = {s.lines[0].name: s for pack in packs for s in pack.own.sheets}
        found = {lead: None for source in self._sources for lead in leads.get(source, ())}
        origins = [(lead, self.stop(lead.evidence[0])) for lead in found if lead.evidence]
        # Where the change is in none of a backtest's lines, nothing says which to look at.
        diffs = self._diffs
        edited = {s for s in self._sources if diffs and any(map(diffs.edits, self._reach(s)))}
        for pack in packs:
            paths = {sheet.path for sheet in pack.own.sheets}
            sources = [s for s in self._sources if paths & self._inventory.reach(s.path)]
            if sources:
                edits = diffs.within(pack.own, pack.related) if diffs else []
                is_wanted = bool(edits) or not edited.issuperset(sources)
                proposal = Proposal(pack, edits, self._brief, wanted=is_wanted)
                own = [lead for lead, stop in origins if stop and stop.block in pack.own.blocks]
                yield PackReview(pack, sources, proposal, own, self, self._brief)

    def stop(self, evidence: Evidence) -> Stop | None:
        sheet = self._sheets.get(evidence.path)
        line = sheet and sheet.line(evidence.cell, evidence.line)
        return Stop(line, sheet.block_of(line), evidence) if sheet and line else None

    def owners(
        self, evidence: Sequence[Evidence], pack: Pack, sources: Sequence[Source]
    ) -> list[Source]:
        stops = list(filter(None, map(self.stop, evidence)))
        cited: set[Path] = {stop.block.sheet.path for stop in stops}
        origin = stops[0].block
        users = {sheet.path for sheet in pack.links.dependents(origin)}
        importers = [s for s in sources if origin.sheet.path in self._inventory.reach(s.path)]
        owners = [s for s in sources if s.path in cited or (s in importers and s.path in users)]
        elsewhere = cited & self._inventory.backtests - {
            path for source in sources for path in self._inventory.reach(source.path)
        }
        return owners or ([] if elsewhere else importers or list(sources))

    def notes(self, source: Source) -> list[str]:
        return [
            f"{self._project.name(file)} was not sent: {cause}"
            for path in sorted(self._inventory.reach(source.path))
            for file, cause in self._inventory.withheld[path].items()
        ]

    def _reach(self, source: Source) -> list[Sheet]:
        return [self._inventory.sheet(path) for path in sorted(self._inventory.reach(source.path))]
