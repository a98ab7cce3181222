"""Running a case: its policy is loaded with stand-ins for the host functions whose results the case gives."""

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial, update_wrapper
from typing import Any

import rsshost
from rsshost.embed import hooks
from rsshost.embed.host import Host
from rsshost.embed.policy import Policy
from rsshost.embed.stand_ins import StandIns
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.source import read_file
from rsshost.syntax.errors import CompileError
from rsshost.tools.cases.case import Case, state_after
from rsshost.tools.cases.reading import read_cases
from rsshost.tools.inputs import UsageError, lacks_a_function


class Policies:
    """Loads each policy once for all the cases that need the same of it. Takes the options of `load`."""

    def __init__(
        self,
        load: Callable[..., Policy] | None = None,
        *,
        functions: Mapping[str, Callable[..., object]] | None = None,
        read: Callable[[str], bytes] = read_file,
        **options: Any,
    ) -> None:
        self._load, self._functions, self._read, self._options = load, dict(functions or {}), read, options
        self._granted = set(Host(functions).functions())
        self._sources: dict[str, bytes] = {}
        self._loaded: dict[tuple[object, ...], Policy] = {}
        self._stand_ins = StandIns()

    def decide(self, path: str, case: Case) -> Any:
        if not case.session:
            return decide(self.ready(path, case), case)
        step = self.placed(path, case)
        outcome = hooks.held(decide(self.ready(path, step), step), step.context)
        case.session.states[path][case.step + 1 : case.step + 2] = [state_after(step, outcome)]
        return outcome

    def placed(self, path: str, case: Case) -> Case:
        """The case with its whole context. For a step of a session, that may take running the steps before it."""
        if not case.session:
            return case
        states = case.session.states.setdefault(path, [{}])
        while len(states) <= case.step:
            self.decide(path, case.session.steps[len(states) - 1])
        return case.with_state(states[case.step])

    def ready(self, path: str, case: Case) -> Policy:
        """The policy, for one call."""
        self._stand_ins.start(given := case.functions)
        names = [name for name in given if given[name] or name not in self._granted] if given else []
        key = path, case.limits, *names
        if policy := self._loaded.get(key):
            return policy
        try:
            policy = self._with_stand_ins(path, case, names)
        except CompileError as error:
            # A case need not name a function that it never reaches, if another in its file does.
            if not lacks_a_function(error) or not (
                more := _functions_in(case.header.file) - self._granted - set(names)
            ):
                raise
            policy = self._with_stand_ins(path, case, [*names, *more])
        if not self._stand_ins.calls:  # Otherwise its top level has taken results of this case.
            self._loaded[key] = policy
        return policy

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": {}, "_stand_ins": StandIns()}

    def _with_stand_ins(self, path: str, case: Case, names: Collection[str]) -> Policy:
        functions = dict(self._functions)
        for name in names:
            stand_in = partial(self._stand_ins.call, name)
            functions[name] = update_wrapper(stand_in, functions[name]) if name in functions else stand_in
        load = self._load or rsshost.load
        return load(path, limits=case.limits, functions=functions, read=self._source, **self._options)

    def _source(self, path: str) -> bytes:
        if path not in self._sources:  # It may be a pipe.
            self._sources[path] = self._read(path)
        return self._sources[path]


def _functions_in(file: str) -> set[str]:
    names: set[str] = set()
    with suppress(UsageError):  # The run itself will come to it.
        for case in read_cases([file]) if os.path.isfile(file) else ():
            names.update(case.functions)
    return names


def decide(policy: Policy, case: Case) -> Any:
    """The result, or the ScriptError."""
    try:
        return policy.call(case.function, *case.arguments)
    except ScriptError as error:
        return error
    except CompileError as error:
        if case.written.keys().isdisjoint(("call", "error")):
            raise
        [found] = error.diagnostics  # The function does not exist, which is this case's fault alone.
        return ScriptError(found.code, f"{found.message}: {found.help}")
