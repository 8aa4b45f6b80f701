"""Holds the fake GitHub, and the requests that it gets, to GitHub's own OpenAPI description.

The fake sets only the fields that carry meaning. Each must be a field that GitHub documents. The other required
fields are filled with blanks, and the whole reply is then validated and served.
"""

import json
from pathlib import Path

import jsonschema

WEBHOOKS = {
    "push": "push",
    "pull_request": "pull-request-synchronize",
    "pull_request_target": "pull-request-synchronize",
    "merge_group": "merge-group-checks-requested",
    "workflow_run": "workflow-run-completed",
}
BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


class OpenApi:
    def __init__(self, path):
        self._document = json.loads(Path(path).read_bytes(), object_hook=_allow_null)
        self._validator = jsonschema.Draft4Validator({"components": self._document["components"]})

    def check(self, route, request, answer):
        """The body to serve."""
        operation = self._document["paths"][route.template][route.method.lower()]
        known = {self._resolve(parameter)["name"] for parameter in operation.get("parameters", [])}
        assert request.query.keys() <= known, f"{route.template} has no parameter {request.query.keys() - known}"
        if request.body is not None:
            self.complete(request.body, operation["requestBody"]["content"]["application/json"]["schema"], pad=False)
        response = self._resolve(operation["responses"][str(answer.status)])
        if answer.body is None or isinstance(answer.body, bytes):
            return answer.body
        return self.complete(answer.body, response["content"]["application/json"]["schema"])

    def check_payload(self, event, payload):
        """The payload to hand to the action."""
        if event not in WEBHOOKS:
            return payload
        delivery = self._document["x-webhooks"][WEBHOOKS[event]]["post"]
        return self.complete(payload, delivery["requestBody"]["content"]["application/json"]["schema"])

    def complete(self, value, schema, pad=True):
        whole = self._pad(value, schema) if pad else value
        self._validator.evolve(schema=schema).validate(whole)
        return whole

    def _resolve(self, node):
        while "$ref" in node:
            _, _, kind, name = node["$ref"].split("/")
            node = self._document["components"][kind][name]
        return node

    def _pad(self, value, schema):
        schema = self._resolve(schema)
        if not isinstance(value, dict | list):
            return value
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return self._pad(value, self._fitting(value, choices))
        if isinstance(value, list):
            return [self._pad(item, schema["items"]) for item in value]
        properties = schema.get("properties", {})
        assert value.keys() <= properties.keys(), f"GitHub documents no field {value.keys() - properties.keys()}"
        blanks = {key: self._blank(properties[key]) for key in schema.get("required", []) if key not in value}
        return blanks | {key: self._pad(item, properties[key]) for key, item in value.items()}

    def _fitting(self, value, choices):
        """Of the shapes that have all of the value's fields, the smallest."""
        shapes = [self._resolve(choice) for choice in choices]
        fitting = [shape for shape in shapes if value.keys() <= shape.get("properties", {}).keys()]
        assert fitting, f"GitHub documents no object with the fields {list(value)}"
        return min(fitting, key=lambda shape: len(shape["properties"]))

    def _blank(self, schema):
        schema = self._resolve(schema)
        if schema.get("nullable"):
            return None
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return self._blank(choices[0])
        if "enum" in schema:
            return schema["enum"][0]
        if schema.get("format") == "date-time":
            return "2020-01-01T00:00:00Z"
        return self._pad(BLANKS[schema["type"]], schema)


def _allow_null(node):
    """OpenAPI 3.0's `nullable`, in JSON Schema's terms."""
    if node.get("nullable") is True:
        if "type" in node:
            node["type"] = [node["type"], "null"]
        if "enum" in node:
            node["enum"] = [*node["enum"], None]
        for key in ("anyOf", "oneOf"):
            if key in node:
                node["anyOf"] = [*node.pop(key), {"type": "null"}]
        if "allOf" in node:
            node["anyOf"] = [{"allOf": node.pop("allOf")}, {"type": "null"}]
    return node
