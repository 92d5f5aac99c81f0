"""Importing a file or postmortems: upload, map the columns over a dry run, then import."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus

from casegraph.api.console.routing import Screen
from casegraph.api.console.screens import importing_form as form
from casegraph.api.console.screens.importing_words import SWITCHES, in_screens_words
from casegraph.api.console.visit import Answer, Page, Redirect, Visit
from casegraph.case_files import ReadOptions, SentFile, mapping
from casegraph.core.keys import key_of
from casegraph.core.wording import counted
from casegraph.errors import ConflictError, InvalidInputError, NotFoundError
from casegraph.facade.import_preview import first_episodes
from casegraph.graph_model.models import Episode
from casegraph.recording.importer import ImportReport

screen = Screen("Import", "/import")

# Both are about a screenful, by judgement.
_EPISODES_SHOWN = 5
_BAD_ROWS_SHOWN = 20


@dataclass
class _Draft:
    """An import as the form describes it, as far as its files could be read."""

    files: list[SentFile]
    scene: str | None
    update: bool
    options: ReadOptions = field(default_factory=ReadOptions)
    columns: Sequence[mapping.Column] = ()
    roles: Sequence[str] = ()
    report: ImportReport | None = None
    episodes: Sequence[Episode] = ()
    problem: str = ""

    @property
    def command(self) -> str:
        return form.command_for(self.files, self.options, self.scene, self.update)

    @property
    def choices_key(self) -> str:
        return f"{key_of(self.command):x}"

    @property
    def header_key(self) -> str:
        """Another sheet or delimiter gives other columns, to which earlier roles do not apply."""
        return f"{key_of('header', *(column.survey.name for column in self.columns)):x}"


@screen("GET", "/import", "reader")
def import_page(visit: Visit) -> Page:
    return _start(visit)


@screen("POST", "/import", "curator")
def preview_or_import(visit: Visit) -> Answer:
    try:
        files = form.files_of(visit)
    except InvalidInputError as error:
        return _start(visit, str(error))
    draft = _Draft(files, visit.optional("scene"), update=bool(visit.optional("update")))
    wants_import = visit.optional("step") == "import"
    try:
        _map_columns(visit, draft)
        if wants_import and visit.optional("previewed") == draft.choices_key:
            return _import(visit, draft)
        _dry_run(visit, draft)
    except (InvalidInputError, ConflictError) as error:
        draft.problem = str(error)
    return _preview(visit, draft, is_changed=wants_import and not draft.problem)


def _start(visit: Visit, problem: str = "") -> Page:
    values = {
        "scenes": visit.memory.scenes(),
        "megabytes": form.most_bytes(visit) / 1e6,
        "problem": problem,
    }
    return Page("importing/start.html", values, _status(problem))


def _map_columns(visit: Visit, draft: _Draft) -> None:
    """As on the command line, one mapping serves all the files. It is shown on the first."""
    settings = form.settings_of(visit)
    as_table = bool(visit.optional("as_table"))
    draft.columns = mapping.columns_of(draft.files[0], settings, as_table=as_table)
    draft.roles = visit.fields.getlist("role")
    if visit.optional("header") != draft.header_key or len(draft.roles) != len(draft.columns):
        draft.roles = mapping.guessed_roles(draft.columns)
    if visit.optional("step") == "conditions":
        draft.roles = mapping.with_other_columns_as_conditions(draft.columns, draft.roles)
    draft.options = mapping.options_for(draft.columns, draft.roles, settings)
    if as_table:
        draft.options = mapping.naming_a_column(draft.columns, draft.roles, draft.options)


def _run(visit: Visit, draft: _Draft, *, dry_run: bool) -> ImportReport:
    return visit.memory.import_cases(
        draft.files,
        scene=draft.scene,
        update=draft.update,
        dry_run=dry_run,
        skip_bad=bool(visit.optional("skip_bad")),
        options=draft.options,
    )


def _dry_run(visit: Visit, draft: _Draft) -> None:
    draft.report = _run(visit, draft, dry_run=True)
    draft.episodes = first_episodes(
        visit.memory.parts, draft.files, draft.options, draft.scene, _EPISODES_SHOWN
    )


def _import(visit: Visit, draft: _Draft) -> Redirect:
    report = _run(visit, draft, dry_run=False)
    visit.memory.parts.models.fit_ahead()
    counts = f"{report.added:,} added, {report.updated:,} updated, {report.unchanged:,} unchanged"
    lines = [f"Imported: {counts}."]
    if report.skipped:
        lines.append(f"Left out {counted(report.skipped, 'bad row')}.")
    if report.erased:
        lines.append(f"Passed over {report.erased:,} as erased.")
    for leak in visit.fields.getlist("ignore"):
        # No name holds a tab.
        scene, _, condition = leak.partition("\t")
        try:
            visit.memory.ignore_conditions(scene, [condition])
        except (NotFoundError, InvalidInputError) as error:
            lines.append(str(error))
        else:
            lines.append(f"Diagnoses in {scene} ignore {condition}.")
    return Redirect("/import", "\n".join(lines))


def _preview(visit: Visit, draft: _Draft, is_changed: bool) -> Page:
    bad_rows = draft.report.problems[:_BAD_ROWS_SHOWN] if draft.report else ()
    notes = draft.report.notes if draft.report else ()
    # The readers' messages name the option that would settle them.
    flags = set(re.findall(r"--[a-z-]*[a-z]", " ".join([draft.problem, *bad_rows])))
    as_read = draft.report.columns.get(draft.files[0].name, ()) if draft.report else ()
    values = {
        "draft": draft,
        "carried": form.carried(draft.files),
        "problem": in_screens_words(draft.problem),
        "notes": [in_screens_words(note) for note in notes],
        "bad_rows": [in_screens_words(row) for row in bad_rows],
        "switch_labels": SWITCHES,
        "asked": [setting for setting in form.SETTINGS if setting.flag in flags],
        "others": [setting for setting in form.SETTINGS if setting.flag not in flags],
        "flags": flags,
        "may_be_table": not draft.columns and any("not a known field" in row for row in bad_rows),
        "as_read": {column.name: column for column in as_read},
        "is_changed": is_changed,
    }
    return Page("importing/preview.html", values, _status(draft.problem))


def _status(problem: str) -> HTTPStatus:
    return HTTPStatus.UNPROCESSABLE_ENTITY if problem else HTTPStatus.OK
