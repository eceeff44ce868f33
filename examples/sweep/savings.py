# An ordinary script, which knows nothing of Idlegrid: what 1,000 grows to at a rate, over some years.
import sys

rate, years = float(sys.argv[1]), int(sys.argv[2])
print(f"{1000 * (1 + rate) ** years:.2f}")
