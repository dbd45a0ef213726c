"""The engine's end of the model worker, which alone loads trained models."""

import asyncio
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from metatui.engine.records.node import SCRIPT
from metatui.engine.space.space import Space
from metatui.engine.spectra.response import Response
from metatui.engine.surrogate.contract import MODEL_FILES, PUBLISHED_SCRIPT
from metatui.engine.values import Array
from metatui.engine.workers.confinement import Confinement
from metatui.engine.workers.service import CallFailed, Service
from metatui.engine.workers.supervisor import Supervisor
from metatui.engine.workers.trust import Leave

CODE_AND_PICKLES = (SCRIPT, PUBLISHED_SCRIPT, *MODEL_FILES)
VALUES_PER_CALL = 2_000_000  # a longer reply would hold up the event loop while it is decoded
PATIENCE_SECONDS = 120.0


class ModelWorker:
    """Starts its confined process when it is first needed, and again after any failure.

    The process sees a copy of one model's files and nothing of the run, where it could look up the answers.
    """

    def __init__(
        self,
        supervisor: Supervisor,
        space: Space,
        response: Response,
        leave: Leave,
        patience: float = PATIENCE_SECONDS,
    ) -> None:
        self._supervisor, self._leave = supervisor, leave
        self._space, self._response, self._patience = space, response, patience
        self._turn = asyncio.Lock()
        self._service: Service | None = None
        self._scratch: Path | None = None
        self._loaded: list[tuple[Path, int, int, int]] | None = None

    async def warm_up(self) -> None:
        """Start the process, so that it imports torch while the engine does other things."""
        async with self._turn:
            await self._started()

    async def predict(self, model_folder: Path, geometries: Array) -> Array:
        predictions = np.empty((len(geometries), self._response.size))
        rows = max(1, VALUES_PER_CALL // self._response.size)
        for start in range(0, len(geometries), rows):
            part = slice(start, start + rows)
            reply = await self.call(model_folder, "predict", geometries=geometries[part])
            if np.shape(reply) != predictions[part].shape:
                raise CallFailed(f"The model gave shape {np.shape(reply)} in place of {predictions[part].shape}.", "")
            predictions[part] = reply
        return predictions

    async def check(self, model_folder: Path) -> int:
        """The model's number of parameters, once it has loaded and given finite gradients."""
        return int(await self.call(model_folder, "check"))

    async def call(self, model_folder: Path, method: str, *, effort: float = 1, **arguments: Any) -> Any:
        """A method of `worker.ModelService` on that model. `effort` multiplies the time allowed."""
        async with self._turn:
            service = await self._started()
            try:
                await self._load(service, model_folder.resolve())
                return await self._supervisor.within(self._patience * effort, service.call(method, **arguments))
            except TimeoutError as error:
                await self._stop()
                raise CallFailed("The model hung: it gave no answer in time.", service.take_output()) from error
            except (CallFailed, asyncio.CancelledError):
                # A script that failed may have left the process in any state.
                await self._stop()
                raise

    async def close(self) -> None:
        await self._stop()

    async def _started(self) -> Service:
        if self._service is None or not self._service.alive:
            await self._stop()
            self._scratch = Path(tempfile.mkdtemp(prefix="metatui-model-")).resolve()
            work, models = self._scratch / "work", self._scratch / "models"
            work.mkdir()
            models.mkdir()
            confinement = Confinement(folder=work, readable=(models,))
            child = await self._supervisor.start(
                "metatui.engine.serving.worker", folder=work, confinement=confinement, threads=1
            )
            self._service = Service(self._supervisor, child)
        return self._service

    async def _load(self, service: Service, folder: Path) -> None:
        files = [folder / name for name in CODE_AND_PICKLES if (folder / name).is_file()]
        version = [(path, (stat := path.stat()).st_ino, stat.st_mtime_ns, stat.st_size) for path in files]
        if version != self._loaded:
            self._loaded = None
            await self._leave(files)
            assert self._scratch is not None
            with tempfile.TemporaryDirectory(dir=self._scratch / "models", ignore_cleanup_errors=True) as copy:
                for path in files:
                    await asyncio.to_thread(shutil.copyfile, path, Path(copy, path.name))
                loading = service.call("load", folder=copy, space=self._space, response=self._response)
                await self._supervisor.within(self._patience, loading)
            self._loaded = version

    async def _stop(self) -> None:
        service, scratch = self._service, self._scratch
        self._service = self._scratch = self._loaded = None
        if service is not None:
            await service.close()
        if scratch is not None:
            shutil.rmtree(scratch, ignore_errors=True)
