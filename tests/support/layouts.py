"""A writer for each supported text layout, modelled on the original program's output."""

import json
from collections.abc import Callable
from typing import NamedTuple

from examples.example_files import format_dssp, format_pssm, list_observed_residues
from pssp_opt.data.alphabets import AMINO_ACIDS
from tests.support.files import wrap_text

RESIDUE_NAMES = {
    letter: name.upper()
    for letter, name in zip(
        AMINO_ACIDS,
        (
            *("ala", "arg", "asn", "asp", "cys", "gln", "glu", "gly", "his", "ile"),
            *("leu", "lys", "met", "phe", "pro", "ser", "thr", "trp", "tyr", "val"),
        ),
        strict=True,
    )
}
ALPHABETICAL = sorted(AMINO_ACIDS)


class Layout(NamedTuple):
    format: str
    fields: str
    """The space-separated fields of a chain that the layout holds."""
    write: Callable[[dict], str]
    header: str = ""
    is_single: bool = False
    """Whether a file holds one chain only."""


def make_residue_writer(template, *, first=1, **coil):
    """Return a writer of one line per residue. `coil` replaces the letter C in ss3 or ss8."""

    def write(row):
        three, eight = ([coil.get(k, s) if s == "C" else s for s in row[k]] for k in ("ss3", "ss8"))
        residues = enumerate(zip(row["sequence"], three, eight, strict=True), start=first)
        return "".join(
            template.format(id=row["id"], n=n, aa=aa, name=RESIDUE_NAMES[aa], ss3=ss3, ss8=ss8)
            + "\n"
            for n, (aa, ss3, ss8) in residues
        )

    return write


def make_template_writer(template):
    return lambda row: template.format(**row)


def format_hhm(row):
    header = f"HHsearch 1.5\nNAME  query\nLENG  {len(row['sequence'])} match states\n#\n"
    rows = (
        f"{letter} {n}\t" + "\t".join("0" if a == "W" else "*" for a in ALPHABETICAL)
        for n, letter in enumerate(row["sequence"], start=1)
    )
    body = "".join(f"{text}\t1\n  0\t*\t*\t0\t*\t0\t*\t1000\t0\t0\n\n" for text in rows)
    return header + "HMM    " + "\t".join(ALPHABETICAL) + f"\n  M->M\n{body}//\n"


def format_ss_txt(row):
    states = wrap_text(row["ss8"].replace("C", " "), 75)
    return f">{row['id']}:sequence\n{wrap_text(row['sequence'], 75)}>{row['id']}:secstr\n{states}"


def _format_mmcif(row):
    scheme = ("asym_id", "seq_id", "mon_id", "pdb_strand_id")
    summary = ("label_asym_id", "label_seq_id", "secondary_structure")
    return (
        "data_test\nloop_\n"
        + "".join(f"_pdbx_poly_seq_scheme.{name}\n" for name in scheme)
        + make_residue_writer("A {n} {name} A")(row)
        + "loop_\n"
        + "".join(f"_dssp_struct_summary.{name}\n" for name in summary)
        + make_residue_writer("A {n} {ss8}", ss8=".")(row)
    )


def _format_mmseqs(row):
    order = [AMINO_ACIDS.index(letter) for letter in ALPHABETICAL]
    rows = (
        f"{n}\tA\t" + "\t".join(str(scores[index]) for index in order) + "\n"
        for n, scores in enumerate(row["pssm"])
    )
    header = "\t".join(["Pos", "Cns", *ALPHABETICAL])
    return f"Query profile of sequence {row['id'][-1]}\n{header}\n{''.join(rows)}"


def _format_horiz(row):
    blocks = zip(*(wrap_text(row[name], 60).split() for name in ("ss3", "sequence")), strict=True)
    return "# PSIPRED HFORMAT (S4PRED V1.2.4)\n" + "".join(
        f"\nConf: {'9' * len(states)}\nPred: {states}\n  AA: {letters}\n      10\n"
        for states, letters in blocks
    )


def _format_jnet(row):
    states = ",".join(row["ss3"].replace("C", "-"))
    return f"\njnetpred:{states},\nJNETSOL25:{'B,' * len(row['ss3'])}\n"


def _format_concise(row):
    return f"align1;QUERY:{','.join(row['sequence'])},\nalign2;hit:-,K,\n{_format_jnet(row)}"


def _format_netsurfp_json(row):
    fields = {"q8": row["ss8"], "q3": row["ss3"], "seq": row["sequence"], "desc": row["id"]}
    return json.dumps([{"rsa": [0.5] * len(row["ss8"]), "id": "0000_x", **fields}], indent=1)


def _format_netsurfp_text(row):
    text = make_residue_writer("E {aa}  {id:18} {n:5} 0.652 130.565 -0.392 <{ss3}>")(row)
    for state, values in {"H": "0.8 0.1 0.1", "E": "0.1 0.8 0.1", "C": "0.1 0.1 0.8"}.items():
        text = text.replace(f"<{state}>", values)
    return text


def _format_raptorx(row):
    return (
        f">{row['id']}\n{row['sequence']}\n{row['ss3']}\n{row['ss8'].replace('C', 'L')}\n"
        f"{'M' * len(row['ss3'])}\n\n#---------------- details of SS3 prediction ----\n"
        f"#DeepConCNF_SS3: three-class\n{_format_ss2_rows(row)}"
    )


_format_ss2_rows = make_residue_writer("{n:4} {aa} {ss3}   0.958  0.024  0.012 ")
_EIGHT = "\t0.0001\t1e-05" + "\t0.1" * 6
_THREE, _BOTH = "sequence ss3", "sequence ss3 ss8"

LAYOUTS = {
    "fasta": Layout("FASTA", "sequence", lambda r: f">{r['id']} a\n{wrap_text(r['sequence'], 60)}"),
    "states": Layout("states", "ss8", lambda r: f">{r['id']}\n{wrap_text(r['ss8'], 60)}"),
    "dashed states": Layout("states", "ss3", lambda r: f">x\n{r['ss3'].replace('C', '-')}\n"),
    "mask": Layout("mask", "mask", make_template_writer(">{id}\n{mask}\n")),
    "three lines": Layout(
        "three-line", "sequence ss8", make_template_writer(">{id}\n{sequence}\n{ss8}\n")
    ),
    "wrapped three lines": Layout(
        "three-line",
        _THREE,
        lambda r: f">x\n{wrap_text(r['sequence'], 60)}{wrap_text(r['ss3'], 60)}",
    ),
    "ss.txt": Layout("ss.txt", "sequence ss8", format_ss_txt),
    "biotrainer": Layout(
        "biotrainer",
        "sequence ss8",
        make_template_writer(">{id} TARGET={ss8} SET=train\n{sequence}\n"),
    ),
    "cb513": Layout(
        "CB513",
        "sequence ss8",
        lambda r: f"RES:{','.join(r['sequence'])},\nDSSP:{','.join(r['ss8'].replace('C', '_'))},\n",
        is_single=True,
    ),
    "spider 3 single": Layout(
        "SPIDER3-Single",
        "ss3 ss8",
        make_residue_writer("{ss3} {ss8} 60.500  -75.000"),
        "# SS SS8 ASA Phi\n",
        is_single=True,
    ),
    "chain rows": Layout(
        "CSV", _BOTH, make_template_writer("{id},{sequence},{ss8},{ss3}\n"), "id,seq,q8,q3\n"
    ),
    "residue rows": Layout(
        "CSV",
        "sequence ss8",
        make_residue_writer("{id};{n};{name};{ss8}", first=-3, ss8=""),
        "My labels;;;\nProtein;Position;Residue;DSSP\n",
    ),
    "pssm": Layout(
        "PSSM", "sequence pssm", lambda r: format_pssm(r["sequence"], r["pssm"]), "", True
    ),
    "hhm": Layout("HHM", "sequence", format_hhm, is_single=True),
    "mmseqs": Layout("MMseqs2", "pssm", _format_mmseqs),
    "dssp": Layout(
        "DSSP", "sequence ss8", lambda r: format_dssp({"A": list_observed_residues(r)}), "", True
    ),
    "mmcif": Layout("mmCIF", "sequence ss8", _format_mmcif, is_single=True),
    "ss2": Layout("ss2", _THREE, lambda r: f"# PSIPRED VFORMAT (V4.0)\n\n{_format_ss2_rows(r)}"),
    "psspred": Layout(
        "ss2",
        _THREE,
        lambda r: f"{len(r['ss3'])}   coil  helix  beta\n\n{_format_ss2_rows(r)}",
        "",
        True,
    ),
    "horiz": Layout("horiz", _THREE, _format_horiz),
    "deepcnf": Layout(
        "DeepCNF",
        "sequence ss8",
        make_residue_writer("{n:4} {aa} {ss8}  " + " 0.125" * 8, ss8="L"),
        "#DeepConCNF_SS8: eight-class\n#in the order of H G I E B T S L(loops), the 8 types\n\n",
        True,
    ),
    "raptorx": Layout("RaptorX", _BOTH, _format_raptorx, is_single=True),
    "jnet": Layout("JPred", "ss3", _format_jnet, is_single=True),
    "concise": Layout("JPred", _THREE, _format_concise, is_single=True),
    "concise fasta": Layout(
        "JPred",
        _THREE,
        make_template_writer(">QUERY\n{sequence}\n>hit\n--K\n>jnetpred\n{ss3}\n"),
        "",
        True,
    ),
    "bare three lines": Layout(
        "three-line", _THREE, make_template_writer("{id}\n{sequence}\n{ss3}\n")
    ),
    "two lines": Layout(
        "three-line", "sequence ss8", make_template_writer("{sequence}\n{ss8}\n"), "", True
    ),
    "scratch mail": Layout(
        "SCRATCH",
        _BOTH,
        lambda r: (
            f"Name: x\n\nAmino Acids:\n{wrap_text(r['sequence'], 60)}\n"
            f"Predicted Secondary Structure (3 Class):\n{wrap_text(r['ss3'], 60)}\n"
            f"Predicted Secondary Structure (8 Class):\n{wrap_text(r['ss8'], 60)}\n"
            f"Predicted Solvent Accessibility:\n{r['exposure']}\n"
        ),
        is_single=True,
    ),
    "sspro with accessibility": Layout(
        "SSpro", _THREE, make_template_writer("{id}\n{sequence}\n{ss3}\n{exposure}\n")
    ),
    "s4pred": Layout(
        "S4PRED",
        _THREE,
        lambda r: f">x\n{r['sequence']}\n{r['ss3']}\n" + ("0.333 " * len(r["ss3"]) + "\n") * 3,
    ),
    "netsurfp json": Layout("NetSurfP-JSON", _BOTH, _format_netsurfp_json, is_single=True),
    "netsurfp text": Layout(
        "NetSurfP-text", _THREE, _format_netsurfp_text, "# Column 2: Amino acid\n"
    ),
    "netsurfp csv": Layout(
        "prediction-table",
        _BOTH,
        make_residue_writer(">{id} a note,{aa},{n},{ss3},0.1,0.2,0.7,{ss8},0.93"),
        "id, seq, n, q3, p[q3_H], p[q3_E], p[q3_C], q8, disorder\n",
    ),
} | {
    name: Layout("prediction-table", fields, write, header + "\n", is_single=True)
    for name, fields, header, write in [
        (
            "spine-x",
            _THREE,
            "#     index  AA  SS   phi1   P_E   P_C   P_H",
            make_residue_writer("{n:9}    {aa}   {ss3}   -70.0  0.1  0.2  0.7"),
        ),
        (
            "spider 2",
            _THREE,
            "#\tAA\tSS\tASA\tTheta(i-1=>i+1)\tP(C)\tP(E)\tP(H)",
            make_residue_writer("{n}\t{aa}\t{ss3}\t 50.0\t  95.0\t0.1\t0.2\t0.7"),
        ),
        (
            "spider 3",
            _THREE,
            "# SEQ SS ASA HSE_alpha_up P(C) P(H) P(E)",
            make_residue_writer("{n:<3} {aa} {ss3}  50.0  4.0 0.1 0.2 0.7"),
        ),
        (
            "spot-1d",
            _BOTH,
            "#\tAA\tSS3\tSS8\tASA \tP(3-C)\tP(3-E)\tP(3-H)\tP(8-C)",
            make_residue_writer("{n}\t{aa}\t{ss3}\t{ss8}\t50.0\t10.0\t20.0\t70.0\t5.0", first=0),
        ),
        (
            "spot-1d-single",
            _BOTH,
            ",AA,SS3,SS8,ASA,P3C,P3E,P3H",
            make_residue_writer("{n},{aa},{ss3},{ss8},50.0,0.1,0.2,0.7", first=0),
        ),
        (
            "porter 3",
            _THREE,
            "#\tAA\tSS\tHelix\tSheet\tCoil",
            make_residue_writer("{n}\t{aa}\t{ss3}\t0.1\t0.2\t0.7"),
        ),
        (
            "porter 8",
            "sequence ss8",
            "#\tAA\tSS\tG\tH\tI\tE\tB\tC\tS\tT",
            make_residue_writer("{n}\t{aa}\t{ss8}" + _EIGHT),
        ),
    ]
}
