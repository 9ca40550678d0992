"""A source, and what a scripted model does with it."""

import io

import matplotlib
from loopx_learning.study.exercises import Exercise
from loopx_learning.study.marking import Form
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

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
    """A real PDF. An empty page holds no text, as in a scan."""
    file = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}), PdfPages(file) as document:
        for text in pages:
            figure = Figure()
            figure.text(0.1, 0.5, text)
            document.savefig(figure)
    return file.getvalue()
