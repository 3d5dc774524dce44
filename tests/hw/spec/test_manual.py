from macc9.hw.spec import PRESETS
from macc9.hw.spec.descriptor import CHECKSUM_SEED, descriptor_words
from macc9.hw.spec.registers import DEFAULT_TIMEOUT, IDENTITY, ErrorCode, Register
from support.accelerator_faults import FAULTS
from support.paths import ROOT


def test_the_manual_agrees_with_the_source():
    manual = (ROOT / "docs/accelerator.md").read_text(encoding="utf-8")
    facts = [f"| {register:#04x} | `{register.name}` |" for register in Register]
    facts += [
        f"| {code} | `{code.name}` | {code.meaning[0].upper()}{code.meaning[1:]} |"
        for code in ErrorCode
        if code
    ]
    facts += [f"{descriptor_words(preset.config)} in both presets" for preset in PRESETS.values()]
    facts += [
        f"{IDENTITY:#x}",
        f"{CHECKSUM_SEED:#x}",
        f"{DEFAULT_TIMEOUT:,}",
        f"each of {len(FAULTS)} faults",
    ]
    assert [fact for fact in facts if fact not in manual] == []
