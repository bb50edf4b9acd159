"""Write the reference pages for Python, the command and HTTP: python scripts/reference.py

They are made from the docstrings and signatures, the command's options and the OpenAPI description.
Run this after changing any of those. A test fails while a page is out of date.
"""

import ast
import inspect
import json
import re
import sys
import textwrap
from functools import cache
from pathlib import Path

import typer.main

import hxman
from hxman.cli.app import app as command_line
from hxman.core.search_options import FilterOptions, SearchOptions, spellings
from hxman.methods import Method
from hxman.server.app import create_app
from hxman.server.library import Library

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
NOTICE = "<!-- scripts/reference.py makes this page from the code. Do not edit it. -->"
LINE_WIDTH = 100

# These come first on the Python page. The classes that they take and return follow by name.
MAIN_NAMES = ["Collection", "serve", "train", "encode", "evaluate", "run_bench", "HammingIndex"]
# The other members of a hashing method serve hxman itself, and may change.
PUBLIC_OF_METHOD = {"fit", "encode_images", "encode_texts", "project_images", "project_texts"}

PYTHON_INTRODUCTION = """\
What this page lists is public and stays compatible. Every other module and name may change.
[Use hxman from Python](../how-to/python.md) has examples.

In the signatures, `Floats`, `Ints` and `Codes` are NumPy arrays, and a `Picture` is a path, bytes
or a Pillow image."""
COMMAND_INTRODUCTION = """\
`hxman COMMAND --help` prints the same information. `hxman --version` prints the version. Results go
to standard output, and progress and warnings go to standard error."""
HTTP_INTRODUCTION = """\
A running server shows this reference at `/docs`, and its OpenAPI description at
`/api/openapi.json`. [Run a server](../how-to/run-a-server.md) shows how to start one, and
[Server rules](server.md) gives its limits.

In the examples, `$HXMAN` is the server's address, such as `http://127.0.0.1:8000`. `$TOKEN` and
`$WRITE_TOKEN` are its tokens."""


# Markdown


def prose(text):
    """Escape the characters of a help text that Markdown would take for markup."""
    pieces = re.split(r"(`[^`]*`)", text or "")
    pieces[::2] = [re.sub(r"(<|(?<= )\*(?= ))", r"\\\1", piece) for piece in pieces[::2]]
    return "".join(pieces)


def code(text):
    return f"`{text}`" if text else ""


def link(name):
    anchor = re.sub(r"[^\w\- ]", "", name.lower()).replace(" ", "-")
    return f"[{name}](#{anchor})"


def fenced(language, text):
    return f"```{language}\n{text}\n```"


def table(headings, rows):
    """A table without its empty columns; or nothing, if it has no rows."""
    used = [column for column in range(len(headings)) if any(row[column] for row in rows)]
    if not used:
        return ""

    def line(cells):
        cells = [" ".join(cells[column].split()).replace("|", "\\|") for column in used]
        return f"| {' | '.join(cells)} |"

    return "\n".join([line(headings), "|---" * len(used) + "|", *map(line, rows)])


def contents(names):
    return textwrap.fill(", ".join(map(link, names)), LINE_WIDTH, break_on_hyphens=False)


def page(title, paragraphs):
    return "\n\n".join([NOTICE, f"# {title}", *filter(None, paragraphs)]) + "\n"


# Python. Signatures are read from the source, which spells types as their authors did.


@cache
def statements_of(module_name):
    return ast.parse(inspect.getsource(sys.modules[module_name])).body


def definition(module_name, name):
    """The class or function of this name in a module, or None."""
    for statement in statements_of(module_name):
        if getattr(statement, "name", None) == name:
            return statement
    return None


def parse_docstring(node):
    """Split a Google-style docstring into its prose and its Args or Attributes."""
    paragraphs = []
    entries = {"Args": {}, "Attributes": {}}
    for paragraph in (ast.get_docstring(node) or "").split("\n\n"):
        heading, _, body = paragraph.partition(":\n")
        body = textwrap.dedent(body)
        if heading in entries:
            for entry in re.split(r"\n(?=\S)", body):
                name, _, meaning = entry.partition(": ")
                entries[heading][name] = prose(meaning)
        elif heading in ("Returns", "Raises", "Yields"):
            paragraphs.append(f"**{heading}:** {prose(body)}")
        else:
            paragraphs.append(prose(paragraph))
    return paragraphs, entries


def signature(name, function):
    listed = ast.unparse(function.args).replace("'", '"')
    # A comma separates two parameters only outside brackets.
    parameters = [""]
    for piece in listed.split(", "):
        last = parameters[-1]
        if last.count("[") + last.count("(") > last.count("]") + last.count(")"):
            parameters[-1] += f", {piece}"
        else:
            parameters.append(piece)
    parameters = [
        parameter.replace("=", " = ", 1)
        for parameter in parameters
        if parameter not in ("", "self", "cls")
    ]
    result = ""
    if function.name != "__init__":
        result = " -> " + ast.unparse(function.returns).strip("'")
    one_line = f"{name}({', '.join(parameters)}){result}"
    if len(one_line) <= LINE_WIDTH:
        return fenced("python", one_line)
    lines = "".join(f"    {parameter},\n" for parameter in parameters)
    return fenced("python", f"{name}(\n{lines}){result}")


def arguments_table(entries):
    return table(["Argument", "Meaning"], [[code(name), text] for name, text in entries.items()])


def function_section(name, function):
    paragraphs, entries = parse_docstring(function)
    return [signature(name, function), *paragraphs, arguments_table(entries["Args"])]


def is_property(function):
    return any(ast.unparse(line).endswith("property") for line in function.decorator_list)


def class_body(module_name, node):
    """A class's statements, after those of its private base classes."""
    body = []
    for base in map(ast.unparse, node.bases):
        private_base = definition(module_name, base) if base.startswith("_") else None
        if private_base:
            body += class_body(module_name, private_base)
    has_docstring = ast.get_docstring(node) is not None
    return body + (node.body[1:] if has_docstring else node.body)


def declared_attributes(body):
    """Yield the name, the type and the docstring of each field and property."""
    for statement, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(statement, ast.FunctionDef) and is_property(statement):
            yield statement.name, ast.unparse(statement.returns), ast.get_docstring(statement)
        elif isinstance(statement, ast.AnnAssign):
            name = statement.target.id
            annotation = statement.annotation
            meaning = following.value.value if isinstance(following, ast.Expr) else ""
            if ast.unparse(annotation).startswith("Annotated["):
                annotation = annotation.slice.elts[0]
                meaning = search_option_help(name)
            yield name, ast.unparse(annotation), meaning


def search_option_help(keyword):
    spelling = spellings(SearchOptions)[keyword]
    if spelling.default in (None, ()):
        return spelling.help
    return f"{spelling.help} The default is `{spelling.default!r}`."


def attributes_table(body, described):
    rows = {}
    for name, annotation, meaning in declared_attributes(body):
        if not name.startswith("_"):
            rows[name] = [code(name), code(annotation), described.get(name) or prose(meaning)]
    for name, meaning in described.items():
        rows.setdefault(name, [code(name), "", meaning])
    return table(["Member", "Type", "Meaning"], list(rows.values()))


def methods_of(body):
    functions = [statement for statement in body if isinstance(statement, ast.FunctionDef)]
    return [function for function in functions if not is_property(function)]


def class_section(public_class):
    name = public_class.__name__
    node = definition(public_class.__module__, name)
    body = class_body(public_class.__module__, node)
    paragraphs, entries = parse_docstring(node)
    section = []
    methods = methods_of(body)
    if name == "Collection":
        for base in public_class.__mro__[1:-1]:
            methods += methods_of(definition(base.__module__, base.__name__).body)
    elif name == "CollectionReader":  # A collection's section describes them.
        methods = [method for method in methods if not method.name.startswith("_")]
        links = [f"[{method.name}](#collection{method.name})" for method in methods]
        return [*paragraphs, f"It has these methods of a collection: {', '.join(links)}."]
    if name in MAIN_NAMES:  # The other classes are only returned, or are dictionaries.
        constructor = next(method for method in methods if method.name == "__init__")
        section.append(signature(f"hxman.{name}", constructor))
    section += paragraphs
    for base in map(ast.unparse, node.bases):
        if base in hxman.__all__:
            section.append(f"It also has the members of {link(base)}.")
    section += [arguments_table(entries["Args"]), attributes_table(body, entries["Attributes"])]
    for method in methods:
        makes_a_result = name not in MAIN_NAMES and method.decorator_list
        if not method.name.startswith("_") and ast.get_docstring(method) and not makes_a_result:
            section.append(f"### {name}.{method.name}")
            section += function_section(f"{name}.{method.name}", method)
    return section


def methods_section():
    section = ["A `MethodName` is the name of one of [the hashing methods](methods.md#methods)."]
    for name in "create", "names":
        section.append(f"### methods.{name}")
        section += function_section(f"hxman.methods.{name}", definition("hxman.methods", name))
    for method in methods_of(definition(Method.__module__, "Method").body):
        if method.name in PUBLIC_OF_METHOD:
            section.append(f"### Method.{method.name}")
            section += function_section(f"Method.{method.name}", method)
    return section


def python_page():
    names = [*MAIN_NAMES, "methods"]
    names += sorted(set(hxman.__all__) - set(names))
    paragraphs = [PYTHON_INTRODUCTION, contents(names)]
    for name in names:
        public = getattr(hxman, name)
        paragraphs.append(f"## {name}")
        if inspect.ismodule(public):
            paragraphs += methods_section()
        elif inspect.isclass(public):
            paragraphs += class_section(public)
        else:
            paragraphs += function_section(f"hxman.{name}", definition(public.__module__, name))
    return page("Python reference", paragraphs)


# The command


def option_row(option):
    flags = ", ".join(code(flag) for flag in option.opts + option.secondary_opts)
    if not option.is_flag:
        flags = code(f"{option.opts[0]} {option.metavar or 'VALUE'}")
    default = ""
    if option.required:
        default = "Required"
    elif option.default is True:
        default = code(option.opts[0])
    elif not option.is_flag and option.default not in (None, (), []):
        default = code(str(option.default))
    elif option.envvar:
        default = code(f"${option.envvar}")
    return [flags, prose(option.help), default]


def command_section(name, command):
    usage = ["hxman", name, "[OPTIONS]"]
    rows = []
    for parameter in command.params:
        if parameter.param_type_name == "option":
            rows.append(option_row(parameter))
            continue
        rows.append([code(parameter.metavar), prose(parameter.help), ""])
        spelled = parameter.metavar if parameter.required else f"[{parameter.metavar}]"
        usage.append(f"{spelled}..." if parameter.nargs == -1 else spelled)
    return [
        f"## hxman {name}",
        fenced("text", " ".join(usage)),
        prose(inspect.cleandoc(command.help)),
        table(["Argument or option", "Meaning", "Default"], rows),
    ]


def command_page():
    commands = typer.main.get_command(command_line).commands
    summaries = [
        [link(f"hxman {name}"), prose(command.help.split("\n\n")[0])]
        for name, command in commands.items()
    ]
    paragraphs = [COMMAND_INTRODUCTION, table(["Command", "What it does"], summaries)]
    for name, command in commands.items():
        paragraphs += command_section(name, command)
    return page("Command reference", paragraphs)


# HTTP


def json_type(schema):
    if "$ref" in schema:
        return link(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return " or ".join(map(json_type, schema["anyOf"]))
    if "enum" in schema:
        return " or ".join(code(json.dumps(value)) for value in schema["enum"])
    if schema.get("type") == "array" and schema.get("items"):
        item = json_type(schema["items"])
        return f"list of ({item})" if " or " in item else f"list of {item}"
    return schema.get("type", "any")


def member_row(name, schema, is_required):
    default = schema.get("default")
    note = "" if default in (None, [], {}) else f"The default is `{json.dumps(default)}`."
    return [
        code(name) + (" (required)" if is_required else ""),
        json_type(schema),
        f"{prose(schema.get('description'))} {note}".strip(),
    ]


def parameters_table(route, *, of_filters):
    """Many routes take the same filters, so those are listed once, apart from the rest."""
    filters = {spelling.name or keyword for keyword, spelling in spellings(FilterOptions).items()}
    rows = [
        member_row(parameter["name"], parameter["schema"], parameter["required"])
        for parameter in route.get("parameters", [])
        if (parameter["name"] in filters) == of_filters
    ]
    return table(["Parameter", "Type", "Meaning"], rows)


def route_section(title, route):
    section = [
        f"### {title}",
        prose(route.get("description")),
        fenced("sh", route["x-example"]),
        parameters_table(route, of_filters=False),
    ]
    if parameters_table(route, of_filters=True):
        section.append("It also takes the [filters](#filters).")
    for media_type, body in route.get("requestBody", {}).get("content", {}).items():
        section.append(f"**Body:** {json_type(body['schema'])}, as `{media_type}`.")
    for status, response in route["responses"].items():
        label = "An error" if status == "default" else f"Status {status}"
        for media_type, body in response.get("content", {}).items():
            is_json = media_type == "application/json"
            answer = json_type(body["schema"]) if is_json else code(media_type)
            section.append(f"**{label}:** {answer}.")
    return section


def http_page():
    description = create_app(Library([None])).openapi()
    routes = {
        f"{method.upper()} {path}": route
        for path, methods in description["paths"].items()
        for method, route in methods.items()
    }
    summaries = [
        [link(title), prose(route.get("description", "").split("\n\n")[0])]
        for title, route in routes.items()
    ]
    paragraphs = [HTTP_INTRODUCTION, "## Routes", table(["Route", "What it does"], summaries)]
    for title, route in routes.items():
        paragraphs += route_section(title, route)
    paragraphs += ["## Filters", parameters_table(routes["GET /api/search"], of_filters=True)]
    paragraphs.append("## Objects")
    for name, schema in sorted(description["components"]["schemas"].items()):
        rows = [
            member_row(member, member_schema, member in schema.get("required", []))
            for member, member_schema in schema.get("properties", {}).items()
        ]
        paragraphs += [f"### {name}", prose(schema.get("description"))]
        paragraphs.append(table(["Member", "Type", "Meaning"], rows))
    return page("HTTP reference", paragraphs)


PAGES = {"python.md": python_page, "command.md": command_page, "http.md": http_page}

if __name__ == "__main__":
    for file_name, make_page in PAGES.items():
        (FOLDER / file_name).write_text(make_page(), encoding="utf-8")
