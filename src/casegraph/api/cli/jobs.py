"""`jobs run`, `jobs list` and `jobs once`."""

import logging
import signal
import threading
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

import typer

from casegraph.api.cli.console import emit, say, show_table
from casegraph.api.cli.options import AsJson, open_memory

commands = typer.Typer(help="Scheduled upkeep.", no_args_is_help=True)


@commands.command()
def run(
    context: typer.Context,
    all_tenants: Annotated[
        bool, typer.Option("--all-tenants", help="Look after every tenant in the store.")
    ] = False,
) -> None:
    """Run each job on its schedule, until SIGTERM or Ctrl-C. Several runners may share a memory."""
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    # Imported only now, so that a signal during this slow import is already handled.
    from casegraph.jobs.runner import Runner, log, serve

    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    with open_memory(context) as memory:
        own = Runner(memory)

        def runners() -> Iterator[Runner]:
            yield own
            if not all_tenants:
                return
            for tenant in memory.tenants():
                if tenant != memory.tenant and not stopping.is_set():
                    # Each is closed after its turn, so that only one is in memory at a time.
                    with memory.for_tenant(tenant) as other:
                        yield Runner(other)

        log.info("Running jobs for %s.", "every tenant" if all_tenants else memory.tenant)
        serve(runners, stopping)
    log.info("Stopped.")


@commands.command("list")
def list_jobs(context: typer.Context, as_json: AsJson = False) -> None:
    """List the jobs, each with its schedule and last result."""
    from casegraph.jobs.runner import Runner

    with open_memory(context) as memory:
        jobs = Runner(memory).statuses()
    if as_json:
        emit({"jobs": jobs})
        return
    rows = []
    for job in jobs:
        next_run = "running" if job.running else _to_the_minute(job.next_run)
        last_run = _to_the_minute(job.finished) or "never"
        result = f"FAILED: {job.result}" if job.result and not job.ok else job.result
        rows.append((job.name, job.schedule, next_run, last_run, result))
    show_table(("Job", "Schedule", "Next (UTC)", "Last", "Result"), rows)


@commands.command()
def once(context: typer.Context, name: Annotated[str, typer.Argument(help="The job.")]) -> None:
    """Run one job now, as from cron. It exits with 1 if the job fails."""
    from casegraph.jobs.runner import Runner

    with open_memory(context) as memory:
        runner = Runner(memory)
        signal.signal(signal.SIGTERM, lambda *_: runner.stopping.set())
        state = runner.once(name)
    say(f"{name}: {state.result}")
    if not state.ok:
        raise typer.Exit(1)


def _to_the_minute(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M}" if time else ""
