"""Inputs whose names would do harm in an output that took them for markup."""

import json

HOSTILE_NAMES = [
    "<script>alert(1)</script>]]>|x",
    "\x1b]0;title\x07\x1b[2J\x9b31m\x7f\r\nPASS\u202e\x00\uffff",
    '<!--<img src=x onerror=alert(1)>`[a](b)` @someone {{report}} "&amp;\\',
]


def hostile_inputs(folder, size=1 << 20):
    """A graph, and the arguments that cut it at each name, and kernels that fall back on a small device."""
    value = {"dtype": "float32", "shape": [size], "stride": [1]}
    nodes = [{"name": "<b>\x1b[1m", "op": "placeholder", "value": value}]
    for name in HOSTILE_NAMES:
        for op in ("call_module", "call_function"):
            argument = {"node": nodes[-1]["name"]}
            target = name if op == "call_module" else f"torch.ops.custom.{name}"
            nodes.append({"name": op + name, "op": op, "target": target, "args": [argument, name], "value": value})
    nodes.append({"name": "output", "op": "output", "args": [{"node": nodes[-1]["name"]}]})
    modules = [{"name": name, "classes": ["Layer"]} for name in HOSTILE_NAMES]
    graph = folder / "<i>\x1b[5m|graph.json"
    graph.write_text(json.dumps({"fx_graph_version": 1, "modules": modules, "nodes": nodes}))

    tensor = {"kind": "tensor", "source": "buffer", "dtype": "float32", "size_exprs": [size], "stride_exprs": [1]}
    grouped = {
        "group_enabled": True,
        "axis_names": ["x0"],
        "group_features": [{"source": "axis", "axis_names": ["x0"], "buckets": [8]}],
    }
    records = [
        {"kernel_name": name, "ordered_arg_specs": [{**tensor, "name": name}], **grouped} for name in HOSTILE_NAMES
    ]
    kernels = folder / "kernels.json"
    kernels.write_text(json.dumps(records))
    return [graph, kernels, "--targets", "Layer"]
