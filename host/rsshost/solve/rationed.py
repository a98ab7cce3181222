"""Builds for trying many inputs. They stop a run that takes long, well before the real limit would."""

from collections.abc import Collection

from rsshost.compile.compiler import compile_program
from rsshost.compile.lower.program import Lowered
from rsshost.runtime.limits import Limits, Meter, meter_class
from rsshost.solve.subject import Build, Subject

RATION = Limits(steps=400_000)
SECONDS_PER_CALL = 25e-6
SECONDS_PER_STEP = 8e-9


class Rationed(Build):
    def __init__(self, subject: Subject, lowered: Lowered, passes: Collection[str] | None, **names: object) -> None:
        # Steps that a call may take beyond its ration.
        self.extra = 0
        self._meters: list[Meter] = []
        build = self

        class Counted(meter_class(RATION, len)):  # type: ignore[misc]
            granted = 0
            steps: int

            def __init__(self) -> None:
                build._meters.append(self)

            def exhausted(self) -> None:
                self.steps += build.extra - self.granted
                self.granted = build.extra
                if self.steps < 0:
                    self.steps = 0
                    super().exhausted()

        compiled = compile_program(subject.program, RATION, passes, lowered)
        super().__init__(subject, compiled, RATION, Meter=Counted, **names)

    def take_steps(self) -> int:
        """Those of the calls since it was last asked."""
        steps = sum(RATION.steps + meter.granted - meter.steps for meter in self._meters)  # type: ignore[attr-defined]
        self._meters.clear()
        return steps
