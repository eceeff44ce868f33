# idlegrid run --exec "python3 score.py" --file score.py --input reviews.jsonl --output scores.jsonl
import json
import re
import sys

WEIGHTS = {"great": 1, "quick": 1, "broken": -1, "late": -1, "slow": -1}

# One record a line in, one line out for each. Anything else goes to standard error, which "idlegrid logs" shows.
for line in sys.stdin.buffer:
    review = json.loads(line)
    words = re.findall(r"\w+", review["text"].lower())
    print(json.dumps({"id": review["id"], "score": sum(WEIGHTS.get(word, 0) for word in words)}))
