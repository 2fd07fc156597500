"""The three functions that a C program calls: to load, to run and to unload."""

from xdsl.dialects.builtin import DYNAMIC_INDEX, AnyFloat, MemRefType, NoneAttr
from xdsl.ir import Attribute

from xgpu.host.program import Program, as_memref
from xgpu.host.scalars import bits_in, c_type
from xgpu.host.views import declared_layout
from xgpu.targets.c import scalars
from xgpu.targets.c.text import identifier, listed, place_of
from xgpu.targets.c.views import filled, shape_of
from xgpu.targets.c.writer import type_in_c


class Entry:
    def __init__(self, program: Program):
        self._name = identifier(program.name)
        self._parameters: dict[str, str] = {}
        """The type of each, by its name."""
        self._before: list[str] = []
        self._after: list[str] = []
        self._outputs: list[str] = []
        """They are written last, so that a call that fails changes none of them."""
        call = place_of(program.function)
        inputs = [self._argument(f"arg{n}", type) for n, type in enumerate(program.argument_types)]
        types = map(as_memref, program.function.function_type.outputs)
        outputs = [self._result(f"result{n}", type) for n, type in enumerate(types)]
        self._body = [
            *([] if self._parameters else ["(void)given;"]),
            f"begin_call({call});",
            *self._before,
            f"function0({', '.join(['call', *inputs, *outputs])});",
            f"{call};",
            *self._after,
            "carry_out(call);",
            *self._outputs,
        ]

    def declarations(self) -> str:
        name = self._name
        return f"""typedef struct {name}_program {name}_program;

/* Loads the kernels and the constants into the current context. */
xgpu_status {name}_load({name}_program **program);

/* Queues the function on the stream. An array is followed by what its type leaves dynamic.
 * A result is written to the row-major array that it points to. If that is 0, it is set to a new
 * array, which the caller frees with cuMemFreeAsync or cuMemFree. Threads may share a program. */
{self._run_heading()};

/* Waits for the GPU, and frees what was loaded. It takes NULL too. */
void {name}_unload({name}_program *program);
"""

    def definitions(self) -> str:
        name, parameters = self._name, self._parameters
        fields = "".join(f"  {_declared(type, each)};\n" for each, type in parameters.items())
        body = "".join(f"  {line}\n" for line in self._body)
        return f"""typedef struct {{
{fields}  char end;
}} given_t;

static void run_entry(call_t *call, void *arguments) {{
  const given_t *given = arguments;
{body}}}

{self._run_heading()} {{
  given_t given = {{{", ".join([*parameters, "0"])}}};
  call_t call = {{.loaded = (const loaded_t *)program, .stream = stream}};
  return guarded(&call, run_entry, &given);
}}

xgpu_status {name}_load({name}_program **program) {{
  loaded_t *loaded = calloc(1, sizeof *loaded);
  call_t call = {{.loaded = loaded}};
  xgpu_status status = guarded(&call, load_module, loaded);
  if (status.code) unload_module(loaded);
  *program = status.code ? NULL : ({name}_program *)loaded;
  return status;
}}

void {name}_unload({name}_program *program) {{ unload_module((loaded_t *)program); }}
"""

    def _run_heading(self) -> str:
        parameters = (_declared(type, name) for name, type in self._parameters.items())
        first = f"const {self._name}_program *program, CUstream stream"
        return f"xgpu_status {self._name}_run(" + ",\n    ".join([first, *parameters]) + ")"

    def _parameter(self, name: str, type: str) -> str:
        self._parameters[name] = type
        if type.endswith("*"):
            self._before.append(f'require(call, given->{name} != NULL, "{name} is null");')
        return f"given->{name}"

    def _argument(self, name: str, type: Attribute) -> str:
        if not isinstance(type, MemRefType):
            value = self._parameter(name, _passed_as(type))
            return value if _is_c_float(type) else scalars.from_bits(value, type)

        def dynamic(what: str, entries: tuple[int | None, ...]) -> list[str]:
            dims = (dim for dim, each in enumerate(entries) if each in (None, DYNAMIC_INDEX))
            return [self._parameter(f"{name}_{what}{dim}", "int64_t") for dim in dims]

        pointer = self._parameter(name, "CUdeviceptr")
        shape, (strides, offset) = (
            shape_of(type, dynamic("size", type.get_shape())),
            declared_layout(type),
        )
        is_row_major = isinstance(type.layout, NoneAttr)
        steps = "NULL" if is_row_major else listed(filled(strides, dynamic("stride", strides)))
        start = self._parameter(f"{name}_offset", "int64_t") if offset is None else offset
        view = f"new_view(call, ARGUMENT, {pointer}, {shape}, {steps}, {start})"
        self._before.append(f"view_t {name} = {view};")
        return name

    def _result(self, name: str, type: Attribute) -> str:
        self._before.append(f"{type_in_c(type)} {name} = {{0}};")
        if not isinstance(type, MemRefType):
            value = name if _is_c_float(type) else scalars.to_bits(name, type)
            target = self._parameter(name, f"{_passed_as(type)} *")
            self._outputs.append(f"*{target} = ({_passed_as(type)}){value};")
            return f"&{name}"
        pointer = self._parameter(name, "CUdeviceptr *")
        for dim in (dim for dim, size in enumerate(type.get_shape()) if size == DYNAMIC_INDEX):
            target, size = self._parameter(f"{name}_size{dim}", "int64_t *"), f"{name}.sizes[{dim}]"
            message = f'"the array for {name} does not have its size"'
            self._after.append(f"require(call, !*{pointer} || *{target} == {size}, {message});")
            self._outputs.append(f"*{target} = {size};")
        self._after.append(f"{name} = as_result(call, {name}, *{pointer});")
        self._outputs.append(f"*{pointer} = call->buffers.at[{name}.buffer].address;")
        return f"&{name}"


def _is_c_float(type: Attribute) -> bool:
    return isinstance(type, AnyFloat) and type.bitwidth >= 32


def _passed_as(type: Attribute) -> str:
    """A narrow float is passed as its bits, since not every compiler has a type for it."""
    is_narrow = isinstance(type, AnyFloat) and not _is_c_float(type)
    return f"uint{bits_in(type)}_t" if is_narrow else c_type(type)


def _declared(type: str, name: str) -> str:
    return f"{type}{'' if type.endswith('*') else ' '}{name}"
