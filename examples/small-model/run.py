"""An eval of a real model: flan-t5-small labels reviews, sampled at a temperature."""

import csv
import json
import os
from pathlib import Path

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

MODEL = "google/flan-t5-small"
TEMPERATURE = 0.7

cases = list(csv.DictReader(Path("cases.csv").read_text().splitlines()))
if listed := os.environ.get("FLIPGATE_CASES"):
    wanted = {json.loads(line)["case_id"] for line in Path(listed).read_text().splitlines()}
    cases = [case for case in cases if case["case_id"] in wanted]

torch.manual_seed(int(os.environ["FLIPGATE_ATTEMPT"]))
tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForSeq2SeqLM.from_pretrained(MODEL)
prompt = Path("prompt.txt").read_text()
inputs = tokenizer([prompt.format(review=case["review"]) for case in cases], return_tensors="pt", padding=True)
tokens = model.generate(**inputs, do_sample=True, temperature=TEMPERATURE, max_new_tokens=3)

with Path(os.environ["FLIPGATE_OUTPUT"], "results.jsonl").open("w") as results:
    for case, answer in zip(cases, tokenizer.batch_decode(tokens, skip_special_tokens=True), strict=True):
        row = {"case_id": case["case_id"], "input": case["review"], "expected": case["expected"], "output": answer}
        print(json.dumps(row | {"passed": answer.strip().lower() == case["expected"]}), file=results)
