"""The config's models, each connected when it is first needed."""

import asyncio
import importlib

from hermes_agent.config import Config, ConfigError, ModelSettings
from hermes_agent.config.watcher import Commit
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.models import stored_windows
from hermes_agent.decision.models.model import Model
from hermes_agent.store import Database
from hermes_wire import tracing

REMEMBERED_SECONDS = 3600  # After this, a server that has been given a larger window is used in full again.

_TRANSPORT = "hermes_agent.decision.models.transport"


class Models:
    def __init__(self, config: Config, tracer: tracing.Tracer, database: Database) -> None:
        self._config, self._tracer, self._database = config, tracer, database
        self._models: dict[str, Model] = {}
        self._lock = asyncio.Lock()

    def prepare(self, config: Config) -> Commit:
        """A reloaded agent may name a new model. One that is in use keeps its settings until a restart."""
        return lambda: setattr(self, "_config", config)

    async def get(self, name: str) -> Model:
        """Raises ConfigError."""
        if name not in self._models:
            settings = self._config.model(name)
            async with self._lock:
                if name not in self._models:
                    # Importing aiohttp and loading certificates take a while, and many commands need neither.
                    transport = await asyncio.to_thread(lambda: importlib.import_module(_TRANSPORT).Transport(settings))
                    await stored_windows.load(self._database, model := Model(settings, transport, self._tracer))
                    self._models[name] = model
        return self._models[name]

    async def learn_window(self, model: Model, tokens: int) -> None:
        """Later runs keep their prompts within it."""
        model.window.learn(tokens, REMEMBERED_SECONDS)
        await stored_windows.save(self._database, model, tokens, REMEMBERED_SECONDS)

    def chain(self, name: str) -> list[str]:
        """The model, and its fallbacks in order. Raises ConfigError."""
        return self._config.fallbacks(name)

    def window(self, state: RunState) -> int | None:
        """The smallest known of the models that the run may use."""
        try:
            chain = self.chain(state.started.agent.model)
            known = [self._settings(name).context_window for name in chain]
            known += [self._models[name].window.tokens for name in chain if name in self._models]
        except ConfigError:  # which the run's next request will report
            known = []
        return min(filter(None, [*known, *state.windows.values()]), default=None)

    def _settings(self, name: str) -> ModelSettings:
        return self._models[name].settings if name in self._models else self._config.model(name)

    async def close(self) -> None:
        for model in self._models.values():
            await model.close()
