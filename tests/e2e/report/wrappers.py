"""Small Inductor wrappers for an NPU, whose tensors are whole MiB."""

KERNEL = """k = async_compile.triton('k', '''
@triton_heuristics.pointwise(
    inductor_meta={'kernel_name': 'k', 'group_enabled': True, 'axis_names': ['x0'],
      'group_features': [{'name': 'f', 'source': 'axis', 'axis_names': ['x0'], 'buckets': [104857600]}],
      'ordered_arg_specs': [{'kind': 'tensor', 'source': 'buffer', 'name': 'in', 'dtype': 'int8',
        'size_exprs': [{'axis_name': 'x0'}], 'stride_exprs': [1]}]},
)
@triton.jit
def k(x):
    pass
''')
"""


def tensor(mib, function="empty_strided"):
    return f"{function}(({mib << 20}, ), (1, ), device='npu', dtype=torch.uint8)"


def wrapper(kind, inputs, *lines, kernels=""):
    body = "".join(f"    {line}\n" for line in (f"{', '.join(inputs)}, = args", "args.clear()", *lines))
    harness = "".join(f"    {name} = {tensor(mib, 'rand_strided')}\n" for name, mib in inputs.items())
    return f"# AOT ID: ['0_{kind}']\n{kernels}def call(args):\n{body}\ndef get_args():\n{harness}"


def training_step(folder):
    """Its peak is 1,408 MiB, in the backward program."""
    forward, backward = folder / "forward.py", folder / "backward.py"
    lines = [f"h = {tensor(1000)}", f"loss = {tensor(4)}", "return (loss, primals_1, h)"]
    forward.write_text(wrapper("forward", {"primals_1": 100}, *lines))
    lines = [f"g = {tensor(300)}", "del h", f"grad = {tensor(100)}", "del g", "return (grad, )"]
    backward.write_text(wrapper("backward", {"primals_1": 100, "h": 1000, "tangents_1": 4}, *lines))
    return [forward, backward]


def launching_program(folder):
    """It holds 1,900 MiB when it first launches a kernel whose benchmarks take 300 MiB."""
    path = folder / "output_code.py"
    lines = [f"y = {tensor(1800)}", "k.run(y)", "return (y, )"]
    path.write_text(wrapper("inference", {"x": 100}, *lines, kernels=KERNEL))
    return path
