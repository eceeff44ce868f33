"""Fits a straight line to the x and y columns of one CSV file. The PCs need neither Python nor numpy:

    idlegrid run --conda "python numpy" --each data --file fit.py --output 'fits/{stem}.json' -- python fit.py {in} {out}
"""

import json
import sys

import numpy

source, destination = sys.argv[1:]
x, y = numpy.loadtxt(source, delimiter=",", skiprows=1, unpack=True)
slope, intercept = numpy.polyfit(x, y, 1)
with open(destination, "w") as file:
    json.dump({"slope": round(slope, 3), "intercept": round(intercept, 3)}, file)
