"""The extractor's name and its features. Importing this needs none of the `binaries` extra."""

EXTRACTOR = "driftgate-binaries-2"
"""Change the number whenever a file's features would change, so that old and new rows are never mixed."""
FIRST_EXTRACTOR = "driftgate-binaries-1"
"""It takes a PE file's signature and symbol table for an overlay. Streams that began with it keep it."""
EXTRACTORS = (FIRST_EXTRACTOR, EXTRACTOR)

DAMAGED = "damaged"
MACHINES = ("x86", "x86-64", "arm", "arm64", "other")
KINDS = (
    *(f"{family}-{machine}" for family in ("pe", "elf") for machine in MACHINES),
    *(DAMAGED, "mach-o", "zip", "gzip", "pdf", "ole", "script", "text", "data", "empty"),
)

BYTES = tuple(f"byte_{value:02x}" for value in range(256))
CONTENT = ("size", "entropy", "window_entropy_max", "dense_windows", "strings", "string_bytes", *BYTES)
PLAUSIBILITY = tuple(
    f"{what}_{figure}"
    for what in ("bytes", "strings")
    for figure in ("implausibility", "worst_implausibility", "implausible_windows")
)
OVERLAY = ("size", "window_entropy_max", "dense_windows", "bytes_implausible_windows")
"""What follows a program's end has only these, as `overlay_size` and so on. Padding can dilute no other."""
STRUCTURE = (
    *("is_library", "is_position_independent", "has_no_execute", "entry_outside_code", "entry_place"),
    *("pe_is_console", "pe_is_signed", "pe_has_tls", "pe_has_debug", "pe_resource_bytes", "pe_linker"),
    *("elf_is_static", "elf_is_stripped", "elf_segments"),
    *("sections", "code_sections", "writable_code_sections", "hollow_sections"),
    *("code_bytes", "writable_bytes", "read_only_bytes"),
    *("code_entropy", "section_entropy_max", "libraries", "imports", "exports"),
)
BUCKETS = {"section": 32, "library": 32, "import": 256}
"""Names are counted in this many hashed columns, so that a new name needs no new feature."""

_X86 = """
    adc add addsd addss and andn bsf bsr bswap bt btr bts call cdq cdqe cld cmova cmovae cmovb cmovbe cmove
    cmovg cmovge cmovl cmovle cmovne cmovns cmovs cmp cmpsb cmpxchg comisd cpuid cqo cvtsi2sd cvttsd2si cwde
    dec div divsd endbr32 endbr64 fild fld fstp fxch hlt idiv imul in inc int int3 ja jae jb jbe je jecxz jg
    jge jl jle jmp jne jno jns jo jp js lea leave lodsb lodsd loop mov movabs movapd movaps movd movdqa
    movdqu movhps movq movsb movsd movsq movss movsx movsxd movups movzx mul mulsd mulss neg nop not or out
    paddd paddq pand popal pop popfd popfq por pshufb pshufd punpckldq punpcklqdq push pushal pushfd pushfq
    pxor rcl rcr rdtsc ret retf rol ror sar sbb scasb seta setae setb setbe sete setg setge setl setle setne
    shl shld shr shrd sidt std stosb stosd stosq sub subsd syscall sysenter test tzcnt ucomisd ud2 vmovdqa
    vmovdqu vpaddd vpxor xadd xchg xor xorps aesdec aesenc
"""
_ARM64 = """
    adr adrp asr b bic bl blr br brk cbnz cbz ccmp cmn csel cset eor fmov ldp ldr ldrb ldrh ldrsw ldur lsl
    lsr madd movi movk mrs orr stp str strb strh stur svc sxtw tbnz tbz tst ubfx udiv
"""
INVALID, OTHER = "invalid", "other"
OPCODES = (*_X86.split(), *_ARM64.split(), INVALID, OTHER)


def kind_column(kind: str) -> str:
    return f"kind_{kind}"


def bucket_column(group: str, bucket: int) -> str:
    return f"{group}_hash_{bucket}"


FEATURES = (
    *map(kind_column, KINDS),
    *CONTENT,
    *PLAUSIBILITY,
    *(f"overlay_{name}" for name in OVERLAY),
    *STRUCTURE,
    *(bucket_column(group, bucket) for group, count in BUCKETS.items() for bucket in range(count)),
    "instructions",
    *(f"op_{name}" for name in OPCODES),
)
