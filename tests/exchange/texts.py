"""One small heater in each format."""

FLL = """\
Engine: heater
InputVariable: room
  description: the air
  range: 0 30
  lock-range: false
  term: cold Ramp 20 10
  term: warm Ramp 10 20
InputVariable: wind
  range: 0 1
  term: strong Triangle 0 1 2
OutputVariable: power
  range: 0 12
  aggregation: Maximum
  defuzzifier: Centroid 100
  default: nan
  lock-previous: false
  term: low Triangle 0 2 4
  term: high Triangle 6 10 12
RuleBlock: main
  enabled: true
  conjunction: Minimum
  disjunction: Maximum
  implication: Minimum
  activation: General
  rule: if room is warm and wind is not strong then power is low  # Mild days.
  rule: if room is cold or wind is strong then power is high with 0.5
"""

FCL = """\
(* A heater,
   for the tests. *)
FUNCTION_BLOCK heater
VAR_INPUT
  room : REAL;  // the air
  wind : REAL;
END_VAR
VAR_OUTPUT power : REAL; END_VAR
FUZZIFY room
  TERM cold := (0, 1) (10, 1) (20, 0);
  TERM warm := (10, 0), (20, 1);
END_FUZZIFY
FUZZIFY wind
  TERM strong := (0, 0) (1, 1) (2, 0);
END_FUZZIFY
DEFUZZIFY power
  TERM low := (0, 0) (2, 1) (4, 0);
  TERM high := (6, 0) (10, 1) (12, 0);
  METHOD : COG;
END_DEFUZZIFY
RULEBLOCK main
  AND : MIN;
  ACCU : MAX;
  RULE 1 : IF room IS warm AND NOT (wind IS strong) THEN power IS low;  /* Mild days. */
  RULE 1 : if Room is cold or wind is strong then power is high with 0.5;
END_RULEBLOCK
END_FUNCTION_BLOCK
"""

FIS = """\
[System]
Name='heater'
Type='mamdani'
Version=2.0
NumInputs=2
NumOutputs=1
NumRules=2
AndMethod='min'
OrMethod='max'
ImpMethod='min'
AggMethod='max'
DefuzzMethod='centroid'

[Input1]
Name='room'
Range=[0 30]
NumMFs=2
MF1='cold':'linzmf',[10 20]
MF2='warm':'trapmf',[10 20 Inf Inf]

[Input2]
Name='wind'
Range=[0 1]
NumMFs=1
MF1='strong':'trimf',[0 1 2 0]

[Output1]
Name='power'
Range=[0 12]
NumMFs=2
MF1='low':'trimf',[0 2 4]
MF2='high':'trimf',[6 10 12]

[Rules]
2 -1, 1 (1) : 1
1 1, 2 (0.5) : 2
"""
TEXTS = {"fll": FLL, "fcl": FCL, "fis": FIS}


def edited(suffix, *changes):
    text = TEXTS[suffix]
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text
