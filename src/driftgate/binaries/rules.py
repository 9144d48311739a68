"""Compiles YARA rules."""

from collections.abc import Mapping

import yara_x

from driftgate.errors import InputError


def compile_rules(sources: Mapping[str, str]) -> yara_x.Rules:
    """Each source is a namespace of its own. `include` is off: a client has none of the publisher's files."""
    compiler = yara_x.Compiler(includes_enabled=False)
    for name, source in sources.items():
        compiler.new_namespace(name)
        try:
            compiler.add_source(source, origin=name)
        except yara_x.CompileError as error:
            raise InputError(f"The rules {name!r} do not compile. Correct them:\n{error}") from None
    return compiler.build()
