"""A source, and what a scripted model does with it."""

import io

from loopx_learning.study.exercises import Exercise
from loopx_learning.study.marking import Form
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject as Name

OPTICS = """\
# Optics

Light travels in straight lines through a uniform medium.

## Refraction

Light bends at a boundary because its speed changes there. The refractive index of a medium is
the speed of light in a vacuum divided by its speed in that medium.

## Mirrors

The angle of reflection equals the angle of incidence.
"""
QUOTE = "Light bends at a boundary because its speed changes there."
QUESTION = "Light travels at two thirds of its vacuum speed in glass. What is the index?"

TEACH = f"""
best = loop.learn.sources.search("why does light bend")[0]
loop.learn.sources.cite(best["id"], {QUOTE.lower()!r})
loop.learn.exercises.add(
    "Refraction", {QUESTION!r}, "number", ["1.5"], ["Divide $c$ by $v$."],
    explanation="It is $c$ over two thirds of $c$.",
)
"""
PLOT = """\
import matplotlib.pyplot as plt
import numpy as np

incidence = np.linspace(0, 90)
refraction = np.degrees(np.arcsin(np.sin(np.radians(incidence)) / 1.5))
plt.figure(figsize=(6, 3))
plt.plot(incidence, refraction)
plt.xlabel("Angle of incidence")
print(f"At most {refraction.max():.1f} degrees")
plt.show()"""


def exercise(form="number", answer="1.5", **more):
    fields = {"topic": "Optics", "question": "Index?", "hints": ("Divide.",)} | more
    return Exercise(form=Form(form), answers=(answer,), **fields)


def pdf(*pages):
    """An empty page holds no text, as in a scan."""
    file, writer = io.BytesIO(), PdfWriter()
    for text in pages:
        page, content = writer.add_blank_page(600, 800), ContentStream(None, writer)
        font = _dictionary(Type=Name("/Font"), Subtype=Name("/Type1"), BaseFont=Name("/Helvetica"))
        page[Name("/Resources")] = _dictionary(Font=_dictionary(F1=font))
        content.set_data(f"BT /F1 12 Tf 60 400 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    writer.write(file)
    return file.getvalue()


def _dictionary(**entries):
    return DictionaryObject({Name(f"/{key}"): value for key, value in entries.items()})
