"""A task in Windows Task Scheduler."""

import os
from pathlib import Path
from subprocess import list2cmdline
from tempfile import TemporaryDirectory
from xml.sax.saxutils import escape

from nerfwatch.automation.schedule.job import Change, HourlyJob, minute_of
from nerfwatch.errors import NerfwatchError
from nerfwatch.programs import call, succeeds

_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers>
    <TimeTrigger>
      <Repetition><Interval>PT1H</Interval></Repetition>
      <StartBoundary>2020-01-01T00:{minute:02}:00</StartBoundary>
    </TimeTrigger>
  </Triggers>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
  </Settings>
  <Actions>
    <Exec>
      <Command>{program}</Command>
      <Arguments>{arguments}</Arguments>
      <WorkingDirectory>{folder}</WorkingDirectory>
    </Exec>
  </Actions>
</Task>
"""


def installation(job: HourlyJob) -> Change:
    program, *arguments = job.command
    if (windowless := Path(program).with_name("pythonw.exe")).exists():
        program = str(windowless)
    # Task Scheduler fills in %NAME% for any variable that is set, and has no way to escape it.
    for path in (program, str(job.folder)):
        for name in path.upper().split("%")[1:-1]:
            if name in os.environ:
                raise NerfwatchError(f"Task Scheduler would fill in %{name}% in {path}. Rename it.")
    task = _TASK.format(
        minute=minute_of(job.name),
        program=escape(list2cmdline([program])),
        arguments=escape(list2cmdline(arguments)),
        folder=escape(str(job.folder)),
    )

    def install() -> None:
        with TemporaryDirectory() as scratch:
            path = Path(scratch, "task.xml")
            path.write_text(task, encoding="utf-16")
            call("schtasks", "/Create", "/TN", job.name, "/XML", str(path), "/F")

    return Change(f"Create the task {job.name}:", install, task)


def removal(job: HourlyJob) -> Change | None:
    if not succeeds("schtasks", "/Query", "/TN", job.name):
        return None
    command = ("schtasks", "/Delete", "/TN", job.name, "/F")
    return Change(f"Delete the task {job.name}.", lambda: call(*command))
