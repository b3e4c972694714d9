"""The review page's style sheet. BUNDLE_ID stands for the first digits of the bundle's id."""

STYLE = """
:root { color-scheme: light dark; --line: #8885; --soft: #8881; --bar: #3b6ea5; --alert: #b4530a; }
html { font: 15px/1.45 system-ui, sans-serif; }
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }
h1 { font-size: 1.6rem; margin: 0 0 .2rem; }
h2 { font-size: 1.2rem; margin: 1.8rem 0 .5rem; }
h3 { font-size: 1rem; margin: .6rem 0 .2rem; }
p, ul { margin: .3rem 0; }
ul { padding-left: 1.3rem; }
code, small { font-size: .8rem; overflow-wrap: anywhere; }
small { display: block; opacity: .75; }
pre { background: var(--soft); padding: .5rem .8rem; white-space: pre-wrap; font-size: .85rem; }

table { border-collapse: collapse; width: 100%; font-size: .9rem; margin-bottom: .8rem; }
th, td { text-align: left; vertical-align: top; padding: .3rem .6rem; border-bottom: 1px solid var(--line); }
thead th { background: var(--soft); }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.facts th { width: 12.5rem; }
.form td { height: 2.2rem; white-space: pre-wrap; }
.form th, .form td { vertical-align: bottom; border-bottom-color: #888; }
.packages { table-layout: fixed; }
.packages th:nth-child(1) { width: 22%; }
.packages th:nth-child(2) { width: 9%; }
.packages th:nth-child(3), .packages th:nth-child(4) { width: 14%; }

.finding { border-left: 4px solid var(--alert); background: var(--soft); padding: .1rem 1rem .4rem; margin: .7rem 0; }
.columns ul { columns: 2 18rem; }
.alert { color: var(--alert); font-weight: 600; }
.chart td { border: 0; padding: .15rem .6rem; white-space: nowrap; }
.chart td:nth-child(2) { width: 100%; }
.bar { background: var(--bar); height: 1.1rem; min-width: 1px; print-color-adjust: exact; }

@page {
  margin: 16mm 14mm 18mm;
  @bottom-left { content: "Transfer review of bundle BUNDLE_ID"; font: 8pt sans-serif; }
  @bottom-right { content: "Page " counter(page) " of " counter(pages); font: 8pt sans-serif; }
}
@media print {
  :root { color-scheme: light; }
  html { font-size: 9.5pt; }
  body { margin: 0; padding: 0; max-width: none; }
  h2, h3, h2 + p, h3 + p { break-after: avoid; }
  tr, li, pre, .facts, .chart { break-inside: avoid; }
  .finding { background: none; }
}
"""
