"""The files of one execution's prompts: it reads each once, and turns those that a model refuses into notes."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from hermes_agent.decision.loop import file_parts
from hermes_agent.decision.loop.file_parts import Shown
from hermes_agent.decision.loop.messages import Block, FilePart, Message, Request
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import FilesRefused, Noted, Replied, Step
from hermes_agent.decision.models import file_refusals, media
from hermes_agent.decision.models.errors import ModelError
from hermes_agent.decision.models.model import Draft, Model
from hermes_agent.decision.runs.probes import Send
from hermes_agent.mesh.files import FileRef
from hermes_agent.mesh.signatures import picture_or_pdf
from hermes_agent.store import Database, files
from hermes_wire import limits

Blocks = Sequence[Block[Message]]


class _Head(NamedTuple):
    """What a file's first bytes show: a picture's or PDF's media type, or text, or neither."""

    media_type: str = ""
    text: str | None = None
    is_missing: bool = False


class _Form(NamedTuple):
    """How a file is shown: as a `note`, as text of at most `text_bytes`, or else whole, through this `api`."""

    ref: FileRef
    note: str = ""
    text_bytes: int = 0
    api: str = ""


class PromptFiles:
    """Any method that is async may raise StoreError. `steps` are for the journal, once it has the next reply."""

    def __init__(self, database: Database, runs: Sequence[RunState]) -> None:
        self.steps: list[Step] = []
        self._database, self._runs = database, runs
        self._refused: set[tuple[str, str]] = set()  # Each is a provider, and the id of a file that it has refused.
        self._heads: dict[str, _Head] = {}
        self._forms: dict[str, _Form] = {}
        self._shown: dict[_Form, Shown] = {}
        self._filled: dict[object, Block[Message]] = {}

    async def load(self, model: Model, window: int | None, blocks: Blocks) -> bool:
        """Works out what the model is shown of these messages' files. Returns whether that has changed."""
        messages = [each for block in blocks if block.files for message in block.items if (each := _refs(message))]
        if not (messages or self._forms):
            return False
        for ref in (ref for refs in messages for ref in refs if ref.id not in self._heads):
            self._heads[ref.id] = await self._head(ref)
        forms = self._choose(model, window, messages) if messages else {}
        if forms == self._forms:
            return False
        self._shown = {form: self._shown.get(form) or await self._show(form) for form in forms.values()}
        self._forms = forms
        return True

    def tokens(self, block: Block[Message]) -> int:
        """The estimate for a block's files, as far as they are loaded."""
        files = block.files if self._forms else ()
        return sum([self._shown[self._forms[ref.id]].tokens for ref in files if ref.id in self._forms])

    async def send(self, model: Model, send: Send, request: Request, draft: Draft | None) -> Replied:
        """Sends a request whose files are loaded. If it is refused, it goes again with notes in place of some."""
        if not (self._forms and any(block.files for block in request.messages)):
            return await send(request, draft)
        try:
            return await send(self._fill(model, request, frozenset()), draft)
        except ModelError as first:
            is_lasting = file_refusals.is_refusal(first, request)
            # A picture that cannot be decoded may make a server fail.
            may_help = is_lasting or first.kind == "500"
            trials = list(file_refusals.trials(first, self._kinds(), self._new(request.messages))) if may_help else []
            for left_out in trials:
                try:
                    reply = await send(self._fill(model, request, left_out), draft)
                except ModelError as error:
                    is_other = not file_refusals.is_refusal(error, request) and error.kind != first.kind
                    if is_other or left_out is trials[-1]:
                        raise
                else:
                    self._refuse(model, left_out, str(first), is_lasting=is_lasting)
                    return reply
            raise

    def with_texts(self, request: Request) -> Request:
        """The request with all the text that was sent, and no picture or PDF. A cut is judged by this."""

        def show(ref: FileRef) -> Shown:
            return self._shown[self._forms[ref.id]]._replace(media=None)

        blocks = request.messages
        return replace(request, messages=[file_parts.filled(each, show) for each in blocks]) if self._forms else request

    def make_room(self, model: Model, blocks: Blocks, cause: str) -> bool:
        """Turns the new pictures and PDFs into notes, or else all. Returns whether there were any."""
        if left_out := frozenset(self._new(blocks) or self._kinds()):
            self._refuse(model, left_out, cause, is_lasting=True)
        return bool(left_out)

    async def text(self, file_id: str) -> str | None:
        """The whole text of one of the conversation's files. None for any other id, and for a file that is no text."""
        ref = next((each for run in self._runs for each in file_parts.of_run(run) if each.id == file_id), None)
        if ref is None or (data := await files.content(self._database, file_id)) is None or picture_or_pdf(data):
            return None
        return await asyncio.to_thread(media.text_of, data, ref)

    def _choose(self, model: Model, window: int | None, messages: list[list[FileRef]]) -> dict[str, _Form]:
        def is_taken(ref: FileRef) -> bool:
            media_type = self._heads[ref.id].media_type
            return bool(media_type) and media.kind_of(media_type) in model.settings.takes

        refused = self._refused.union(*(run.refused_files for run in self._runs))
        kept = set(file_parts.within_limits([list(filter(is_taken, refs)) for refs in messages]))
        forms, room = {}, min(file_parts.TEXT_BYTES, window or file_parts.TEXT_BYTES)
        for refs in messages:
            texts = sorted((ref for ref in refs if self._heads[ref.id].text is not None), key=lambda ref: ref.size)
            left = room
            for at, ref in enumerate(texts):  # What a short text does not need goes to the longer ones.
                share = max(left // (len(texts) - at), file_parts.LEAST_TEXT_BYTES)
                forms[ref.id], left = _Form(ref, text_bytes=share), left - min(share, ref.size)
            for ref in (ref for ref in refs if ref.id not in forms):
                if not is_taken(ref):
                    note = file_parts.MISSING if self._heads[ref.id].is_missing else file_parts.NOT_TAKEN
                elif (model.provider, ref.id) in refused:
                    note = file_parts.REFUSED
                else:
                    note = "" if ref in kept else file_parts.CROWDED_OUT
                forms[ref.id] = _Form(ref, note) if note else _Form(ref, api=model.settings.api)
        return forms

    async def _head(self, ref: FileRef) -> _Head:
        if (head := await files.content(self._database, ref.id, file_parts.TEXT_BYTES)) is None:
            return _Head(is_missing=True)
        media_type = picture_or_pdf(head)
        return _Head(media_type, None if media_type else media.text_of(head, ref))

    async def _show(self, form: _Form) -> Shown:
        if form.text_bytes:
            is_whole = form.ref.size <= file_parts.TEXT_BYTES
            return file_parts.as_text(form.ref, self._heads[form.ref.id].text or "", is_whole, form.text_bytes)
        if form.note or (data := await files.content(self._database, form.ref.id)) is None:
            return Shown.of(form.ref, note=form.note or file_parts.MISSING)
        return file_parts.as_media(form.ref, *await asyncio.to_thread(media.prepared, form.ref.name, data, form.api))

    def _fill(self, model: Model, request: Request, left_out: frozenset[str]) -> Request:
        """The request with its files. A block that was filled for the last request is kept, with its encoded bytes."""

        def form(ref: FileRef) -> _Form:
            return _Form(ref, file_parts.REFUSED) if ref.id in left_out else self._forms[ref.id]

        def show(ref: FileRef) -> Shown:
            return self._shown.get(form(ref)) or Shown.of(ref, note=file_parts.REFUSED)

        blocks, earlier, self._filled = [], self._filled, {}
        for block in request.messages:
            if block.files:
                key = (model.provider, block.encoded(model.encoding.messages), *map(form, block.files))
                block = self._filled[key] = earlier.get(key) or file_parts.filled(block, show)
            blocks.append(block)
        has_media = bool(self._kinds().keys() - left_out)
        outline = partial(file_parts.outline, request.messages)
        return replace(request, messages=blocks, outline=outline, has_media=has_media)

    def _kinds(self) -> dict[str, str]:
        """By id, the kind of each picture and PDF that is sent."""
        return {id_: media.kind_of(self._heads[id_].media_type) for id_, form in self._forms.items() if form.api}

    def _new(self, blocks: Blocks) -> list[str]:
        """The ids of the pictures and PDFs that come after the model's last reply."""
        sent, found = self._kinds(), list[str]()
        for message in (message for block in blocks for message in block.items):
            found = [] if message.role == "assistant" else found + [ref.id for ref in _refs(message) if ref.id in sent]
        return found

    def _refuse(self, model: Model, ids: frozenset[str], cause: str, *, is_lasting: bool) -> None:
        self._refused |= {(model.provider, each) for each in ids}
        names = limits.clipped(", ".join(form.ref.name for id_, form in self._forms.items() if id_ in ids), 200)
        self.steps.append(Noted(kind="files_refused", text=f"The model has a note in place of {names}. {cause}"))
        if is_lasting:
            self.steps.append(FilesRefused(provider=model.provider, file_ids=tuple(sorted(ids))))


def _refs(message: Message) -> list[FileRef]:
    return [part.ref for part in message.parts if isinstance(part, FilePart)]
