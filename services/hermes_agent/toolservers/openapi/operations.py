"""One operation as a tool's arguments, and the place of each in the request."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from hermes_agent.toolservers import defaults
from hermes_agent.toolservers.openapi.credentials import Credentials
from hermes_agent.toolservers.openapi.description import Description, Json, listed, mapping
from hermes_agent.toolservers.openapi.names import Entry
from hermes_agent.toolservers.openapi.paths import PLACE
from hermes_agent.toolservers.openapi.schemas import Schemas, Use
from hermes_agent.toolservers.openapi.styles import STYLES, Slot
from hermes_wire import jsontext, limits, specs

SCHEMA_BYTES = 256 * 1024
DESCRIPTION_CHARACTERS = 1000

Kind = Literal["json", "form", "multipart", "text"]

_KINDS: dict[Kind, str] = {  # The first that an operation takes is used.
    "json": r"application/json|[\w.-]+/([\w.-]+\+)?json|(\*|application)/\*(\+json)?",
    "form": "application/x-www-form-urlencoded",
    "multipart": "multipart/form-data",
    "text": r"text/[\w.+-]+|application/([\w.-]+\+)?(xml|yaml|x-yaml|x-ndjson|graphql|sql)",
}


@dataclass(frozen=True, kw_only=True)
class Body:
    """How an operation's request body is made from the arguments.

    Attributes:
        spread: Whether each property is an argument. If not, one argument is the whole body.
        needs: The arguments without which no body may be sent.
        fields: How the properties of a form are written.
    """

    kind: Kind
    media_type: str
    required: bool
    spread: bool
    needs: list[str]
    fields: dict[str, Slot]


class Operation:
    """An operation as a tool's description and schema. Raises ValueError with the reason if it cannot be a tool."""

    def __init__(self, entry: Entry, description: Description, schemas: Schemas, credentials: Credentials) -> None:
        self.method, self.path = entry.method, entry.path
        self._description, self._schemas, self._credentials = description, schemas, credentials
        if self.method == "TRACE":
            raise ValueError("TRACE would send the credentials back")
        if not self.path.startswith("/") or set(PLACE.sub("", self.path)) & set("?#{}"):
            raise ValueError("a path must begin with `/`, and have no `?`, `#` or stray brace")
        given = mapping(entry.item[self.method.lower()], "an operation")
        self.has_own_server = (given.get("servers") or entry.item.get("servers")) not in (None, [], description.servers)
        self.tags = [str(tag) for tag in listed(given.get("tags"), "`tags`")]
        self.description = self._summary(given)
        self.slots: dict[str, Slot] = {}
        self._properties: Json = {}
        self._required: list[str] = []
        self._used: list[Use] = []
        self._add_parameters(
            [each for at in (entry.item, given) for each in listed(at.get("parameters"), "`parameters`")]
        )
        self.body = self._add_body(description.resolved(given.get("requestBody"), "`requestBody`"))
        self.schema = self._schema()

    def _summary(self, given: Json) -> str:
        texts = dict.fromkeys(str(given[key]).strip() for key in ("summary", "description") if given.get(key))
        text = ("Deprecated. " if given.get("deprecated") else "") + ("\n".join(texts) or f"{self.method} {self.path}")
        return limits.clipped(text, DESCRIPTION_CHARACTERS)

    def _add_parameters(self, given: list[Any]) -> None:
        declared: dict[tuple[str, str], Json] = {("path", name): {} for name in PLACE.findall(self.path)}
        for parameter in (self._description.resolved(each, "a parameter") for each in given):
            location, name = str(parameter.get("in")), str(parameter.get("name") or "")
            if location not in STYLES or not name:
                raise ValueError(f"a parameter needs a `name`, and `in` with one of {', '.join(STYLES)}")
            if location in ("header", "cookie") and not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", name):
                raise ValueError(f"`{name[:80]}` cannot name a {location}")
            if not self._credentials.reserves(location, name) and (location != "path" or (location, name) in declared):
                declared[location, name.lower() if location == "header" else name] = parameter
        for (location, name), parameter in sorted(declared.items(), key=lambda each: list(STYLES).index(each[0][0])):
            slot = _slot(location, str(parameter.get("name", name)), parameter, STYLES[location])
            schema = parameter.get("schema", {"type": "string"})
            for media_type, content in mapping(parameter.get("content"), "`content`").items():
                schema = mapping(content, "`content`").get("schema")
                slot = Slot(location, slot.name, "json") if "json" in media_type else slot
            required = location == "path" or parameter.get("required") is True
            self._add(slot, schema, required, parameter.get("description"))

    def _add_body(self, given: Json) -> Body | None:
        content, required = mapping(given.get("content"), "`content`"), given.get("required") is True
        taken = [
            (kind, media_type)
            for kind, pattern in _KINDS.items()
            for media_type in sorted(content, key=lambda each: each != "application/json")
            if re.fullmatch(rf"({pattern}) *(;[ -~]*)?", media_type, re.IGNORECASE | re.ASCII)
        ]
        if not taken:
            if content:
                raise ValueError(f"its body is {', '.join(content)[:200]}, not JSON, a form or text")
            return None
        kind, media_type = taken[0]
        media = mapping(content[media_type], "`content`")
        schema = {"type": "string"} if kind == "text" else media.get("schema")
        shape, needs, fields = self._schemas.shape(schema), [], {}
        is_form = kind in ("form", "multipart")
        for name, each in shape.properties.items() if shape else ():
            if is_form and self._credentials.reserves("query", name):
                continue
            is_needed = bool(shape and name in shape.required)
            note = "Required if any of the body is given." if is_needed and not required else ""
            argument = self._add(Slot("body", name), each, required and is_needed, note=note)
            needs += [argument] if is_needed else []
            if kind == "multipart" and self._schemas.is_file(each):
                fields[name] = Slot("body", name, "file")
        if not shape:
            whole = {"type": "object", "allOf": [schema]} if is_form else schema
            self._add(Slot("body", "body"), whole, required, given.get("description"))
        for name, encoding in mapping(media.get("encoding"), "`encoding`").items() if kind == "form" else ():
            as_json = "json" in str(mapping(encoding, "`encoding`").get("contentType"))
            fields[name] = (
                Slot("body", name, "json") if as_json else _slot("body", name, encoding or {}, STYLES["query"])
            )
        media_type = "application/json" if "*" in media_type else media_type
        return Body(kind=kind, media_type=media_type, required=required, spread=bool(shape), needs=needs, fields=fields)

    def _add(self, slot: Slot, schema: Any, required: bool, description: Any = None, note: str = "") -> str:
        argument = slot.name
        while argument in self.slots:
            argument = f"{slot.location}_{argument}"
        made = self._schemas.convert(schema, self._used)
        if isinstance(made, dict):
            own = limits.clipped(str(description or made.get("description", "")).strip(), DESCRIPTION_CHARACTERS)
            if text := " ".join(filter(None, [own, note])):
                made["description"] = text
        self.slots[argument], self._properties[argument] = slot, made
        self._required += [argument] if required else []
        return argument

    def _schema(self) -> Json:
        schema: Json = {"type": "object", "properties": self._properties, "additionalProperties": False}
        optional = {"required": self._required, "$defs": self._schemas.definitions(self._used)}
        schema |= {key: value for key, value in optional.items() if value}
        patched = [name for name, slot in self.slots.items() if (self.method, slot.location) == ("PATCH", "body")]
        schema = defaults.without_sent_defaults(schema, unapplied=patched)
        if (size := jsontext.size(text := jsontext.dump(schema))) > SCHEMA_BYTES:
            raise ValueError(f"its schema is too large: {limits.excess(size, SCHEMA_BYTES)}")
        specs.compile_schema(text)
        return schema


def _slot(location: str, name: str, given: Json, styles: tuple[str, ...]) -> Slot:
    if (style := given.get("style", styles[0])) not in styles:
        raise ValueError(f"the style of `{name[:80]}` must be one of {', '.join(styles)}")
    return Slot(location, name, style, given.get("explode", style == "form") is True)
