"""What PE and ELF files have in common, as lief finds it."""

from dataclasses import dataclass

import lief

ELF_MACHINES = {"I386": "x86", "X86_64": "x86-64", "ARM": "arm", "AARCH64": "arm64"}
PE_MACHINES = {"I386": "x86", "AMD64": "x86-64", "ARMNT": "arm", "ARM64": "arm64"}

COFF_SYMBOL_BYTES = 18
CERTIFICATE_ALIGNMENT = 8

lief.logging.disable()


@dataclass(frozen=True)
class Section:
    name: str | bytes
    """lief gives bytes for a name that is not UTF-8."""
    offset: int
    size: int
    """In the file."""
    address: int
    loaded_size: int
    is_code: bool
    is_writable: bool


@dataclass(frozen=True)
class Program:
    family: str
    machine: str
    entry: int
    end: int
    """Where the headers say that the file ends. Anything after it is an overlay."""
    sections: list[Section]
    libraries: list[str | bytes]
    imports: list[str | bytes]
    header: dict[str, float]
    tables: tuple[range, ...] = ()
    """Where the signature and the symbols lie, in order. They follow `end`, and yet are no overlay."""


def read_elf(content: bytes) -> Program | None:
    config = lief.ELF.ParserConfig()
    config.parse_notes = config.parse_overlay = config.parse_relocations = False
    config.parse_symbol_versions = config.parse_symtab_symbols = False
    elf = lief.ELF.parse(content, config)
    if elf is None or not (len(elf.segments) or len(elf.sections)):
        return None
    header, sections = elf.header, [_elf_section(section) for section in elf.sections]
    # The loader reads only segments, so a program may have no sections, or false ones.
    if not any(section.is_code for section in sections):
        sections += [_elf_segment(each) for each in elf.segments if each.type == lief.ELF.Segment.TYPE.LOAD]
    ends = [
        header.section_header_offset + header.numberof_sections * header.section_header_size,
        header.program_header_offset + header.numberof_segments * header.program_header_size,
        *(segment.file_offset + segment.physical_size for segment in elf.segments if segment.physical_size),
        *(section.offset + section.size for section in sections if section.size),
    ]
    imports = [symbol.name for symbol in elf.imported_symbols]
    return Program(
        family="elf",
        machine=ELF_MACHINES.get(getattr(header.machine_type, "name", ""), "other"),
        entry=header.entrypoint,
        end=max(ends),
        sections=sections,
        libraries=list(elf.libraries),
        imports=imports,
        header={
            "is_library": header.file_type == lief.ELF.Header.FILE_TYPE.DYN and not elf.is_pie,
            "is_position_independent": header.file_type == lief.ELF.Header.FILE_TYPE.DYN,
            "has_no_execute": elf.has_nx,
            "elf_is_static": not elf.libraries,
            "elf_is_stripped": not elf.has(lief.ELF.Section.TYPE.SYMTAB),
            "elf_segments": len(elf.segments),
            "exports": len(elf.exported_symbols),
        },
    )


def _elf_section(section: lief.ELF.Section) -> Section:
    size = 0 if section.type == lief.ELF.Section.TYPE.NOBITS else section.size
    is_code, is_writable = section.has(section.FLAGS.EXECINSTR), section.has(section.FLAGS.WRITE)
    return Section(
        section.name, section.offset, size, section.virtual_address, section.size, is_code, is_writable
    )


def _elf_segment(segment: lief.ELF.Segment) -> Section:
    place = segment.file_offset, segment.physical_size, segment.virtual_address, segment.virtual_size
    return Section("", *place, segment.has(segment.FLAGS.X), segment.has(segment.FLAGS.W))


def read_pe(content: bytes) -> Program | None:
    config = lief.PE.ParserConfig()
    config.parse_reloc = config.parse_rsrc = config.parse_signature = config.parse_exceptions = False
    pe = lief.PE.parse(content, config)
    if pe is None or not len(pe.sections):
        return None
    optional, export = pe.optional_header, pe.get_export()
    end = max(section.offset + section.size if section.size else 0 for section in pe.sections)
    libraries: list[lief.PE.Import | lief.PE.DelayImport] = [*pe.imports, *pe.delay_imports]
    return Program(
        family="pe",
        machine=PE_MACHINES.get(getattr(pe.header.machine, "name", ""), "other"),
        entry=optional.addressof_entrypoint,
        end=end,
        sections=[_pe_section(section) for section in pe.sections],
        libraries=[library.name.lower() for library in libraries],
        imports=[entry.name or f"#{entry.ordinal}" for library in libraries for entry in library.entries],
        header={
            "is_library": pe.header.has_characteristic(lief.PE.Header.CHARACTERISTICS.DLL),
            "is_position_independent": pe.is_pie,
            "has_no_execute": pe.has_nx,
            "pe_is_console": optional.subsystem == lief.PE.OptionalHeader.SUBSYSTEM.WINDOWS_CUI,
            "pe_is_signed": _size(pe.cert_dir) > 0,
            "pe_has_tls": _size(pe.tls_dir) > 0,
            "pe_has_debug": _size(pe.debug_dir) > 0,
            "pe_resource_bytes": _size(pe.rsrc_dir),
            "pe_linker": optional.major_linker_version,
            "exports": len(export.entries) if export else 0,
        },
        tables=_pe_tables(pe, content, end),
    )


def _pe_tables(pe: lief.PE.Binary, content: bytes, end: int) -> tuple[range, ...]:
    tables, start = [], pe.header.pointerto_symbol_table
    # Packers leave anything in this field, so it counts only where a linker would point it.
    if end <= start < end + max(1, min(pe.optional_header.file_alignment, 2**16)):
        names = start + COFF_SYMBOL_BYTES * pe.header.numberof_symbols
        tables.append(range(end, end := names + max(4, int.from_bytes(content[names : names + 4], "little"))))
    # Alone among the directories, this one gives an offset in the file.
    if (certificates := pe.cert_dir) and certificates.size and (start := certificates.rva) >= end:
        tables.append(range(end if start - end < CERTIFICATE_ALIGNMENT else start, start + certificates.size))
    return tuple(tables)


def _pe_section(section: lief.PE.Section) -> Section:
    # On disk a section is padded to a block. The padding is no code.
    size = min(section.size, section.virtual_size or section.size)
    flags = section.CHARACTERISTICS
    roles = section.has_characteristic(flags.MEM_EXECUTE), section.has_characteristic(flags.MEM_WRITE)
    return Section(section.name, section.offset, size, section.virtual_address, section.virtual_size, *roles)


def _size(directory: lief.PE.DataDirectory | None) -> int:
    return directory.size if directory else 0
