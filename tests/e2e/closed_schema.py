def closed(schema):
    """The schema with no room for other keys, so that it cannot fall behind the output."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return {"additionalProperties": False, **inner} if "type" in schema and "properties" in schema else inner
