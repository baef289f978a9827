"""The style sheet. It is Python so that it travels inside the archive like any module."""

STYLE = """
:root {
  color-scheme: light;
  --page: #f4f5f7; --card: #fff; --ink: #1b2330; --muted: #566173; --rule: #e0e4ea;
  --blue: #1f62b5; --soft: #8db4e2; --orange: #c2500f; --green: #14795a; --purple: #8348b5;
  --pink: #b8336f; --heat: 226 112 40; --heat-most: .78; --amber: #fdf3d7; --red: #fde3e0;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    color-scheme: dark;
    --page: #10141a; --card: #1a2029; --ink: #e8ecf2; --muted: #a0abbb; --rule: #303946;
    --blue: #72aef5; --soft: #3f6ea8; --orange: #f59a5c; --green: #52c7a0; --purple: #c39bea;
    --pink: #f28ab8; --heat: 190 80 14; --heat-most: .85; --amber: #3a3014; --red: #4b1f1c;
  }
}
* { box-sizing: border-box; print-color-adjust: exact; -webkit-print-color-adjust: exact; }
body {
  max-width: 1120px; margin: 0 auto; padding: 24px 20px 48px;
  background: var(--page); color: var(--ink); overflow-wrap: anywhere;
  font: 15px/1.45 system-ui, -apple-system, "Segoe UI", Roboto, Arial, sans-serif;
}
h1, h2, h3, p, figure { margin: 0; }
h1 { font-size: 26px; letter-spacing: -.01em; }
h2 { font-size: 19px; }
h3 { font-size: 15px; }
header { display: flex; flex-wrap: wrap; gap: 8px 24px; align-items: end; margin-bottom: 16px; }
header div { flex: 1 1 auto; }
nav { display: flex; flex-wrap: wrap; gap: 4px 16px; font-size: 14px; }
a, summary { color: var(--blue); text-decoration: none; cursor: pointer; }
a:hover { text-decoration: underline; }
.note { color: var(--muted); font-size: 13.5px; }
main > * + *, section > * + * { margin-top: 14px; }
figure > * + * { margin-top: 8px; }
section:not(#overview), .tile, #overview figure {
  padding: 18px 20px; border: 1px solid var(--rule); border-radius: 8px; background: var(--card);
}
section > h2 + .note { margin-top: 4px; }
.caution { padding: 8px 14px; border-radius: 8px; background: var(--amber); font-size: 14px; }
.alarm { background: var(--red); border: 2px solid var(--orange); }
.tiles, .pair { display: grid; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr); }
.tiles { gap: 14px; }
.pair { gap: 20px 36px; }
.tile h2 { font-size: 15px; }
.answer { color: var(--muted); }
.answer b { color: var(--ink); font-size: 34px; letter-spacing: -.02em; }

.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 13.5px; }
th, td { padding: 5px 8px; border-bottom: 1px solid var(--rule); text-align: left; }
th { font-weight: 400; overflow-wrap: normal; }
thead th { color: var(--muted); font-size: 12.5px; vertical-align: bottom; }
tr > :first-child { padding-left: 0; }
.numbers tr > :last-child { padding-right: 0; }
.numbers td, .numbers thead th + th { text-align: right; }
.numbers td, .heat td { white-space: nowrap; font-variant-numeric: tabular-nums; }
.numbers tbody th { min-width: 6em; overflow-wrap: anywhere; }
.words td { min-width: 6em; }
.group th { padding-top: 14px; font-weight: 700; }
summary { font-size: 14px; }
details .scroll { max-height: 440px; margin-top: 8px; }
details thead th { position: sticky; top: 0; background: var(--card); }

.bars td:nth-child(2) { width: 32%; }
.bridge td:nth-child(2) { width: 44%; }
.bridge tbody tr:is(:first-child, :last-child) > * { font-weight: 700; }
.track { position: relative; height: 16px; }
.track i { position: absolute; top: 0; bottom: 0; }
.bar { background: var(--soft); }
.total, .rise, .fall { min-width: 1px; }
.total { background: var(--soft); }
.rise { background: var(--green); }
.fall {
  background: repeating-linear-gradient(135deg, var(--orange) 0 3px, transparent 3px 5px);
  box-shadow: inset 0 0 0 1px var(--orange);
}
.track .whisker {
  top: 4px; bottom: 4px; border: solid var(--ink); border-width: 0 1px;
  background: linear-gradient(var(--ink), var(--ink)) center / 100% 1px no-repeat;
}
.track .mark { top: -5px; bottom: -5px; border-left: 1px dashed var(--ink); }

.heat { width: auto; font-size: 12px; }
.heat th, .heat td { padding: 2px 0; border: 1px solid var(--card); white-space: nowrap; }
.heat tr > :first-child { position: sticky; left: 0; background: var(--card); }
.heat tr > :nth-child(2) { padding: 2px 10px; text-align: right; }
.heat tr > :nth-child(n+3) { width: 38px; min-width: 28px; text-align: center; }
.heat td[style] { background: rgb(var(--heat) / calc(.05 + var(--loss) * var(--heat-most))); }
.heat td[style]:hover { outline: 2px solid var(--ink); outline-offset: -2px; }

figure > .plot { position: relative; height: 200px; margin: 18px 8px 28px 44px; }
#survival .plot { height: 280px; }
.plot svg, .tips { position: absolute; inset: 0; width: 100%; height: 100%; overflow: visible; }
.x, .y { position: absolute; color: var(--muted); font-size: 12px; white-space: nowrap; }
.x { top: 100%; padding-top: 4px; transform: translateX(-50%); }
.y { width: 100%; border-bottom: 1px solid var(--rule); }
.y span { position: absolute; right: calc(100% + 6px); line-height: 0; }
.columns { fill: var(--soft); }
.line { fill: none; stroke: currentColor; stroke-width: 2; vector-effect: non-scaling-stroke; }
.band { fill: currentColor; opacity: .14; }
.s0 { color: var(--ink); }
.s1 { color: var(--orange); stroke-dasharray: 8 4; }
.s2 { color: var(--blue); stroke-dasharray: 2 3; }
.s3 { color: var(--green); stroke-dasharray: 12 3 2 3; }
.s4 { color: var(--purple); stroke-dasharray: 18 5; }
.s5 { color: var(--pink); stroke-dasharray: 2 3 2 9; }
.tips { display: flex; }
.tips i { flex: 1; outline: 0; }
.tips i:hover, .tips:not(:hover) i:focus { background: rgb(128 140 160 / .25); }
.tips i:hover::after, .tips:not(:hover) i:focus::after {
  content: attr(data-tip); position: absolute; z-index: 1; top: 0; max-width: 100%;
  padding: 6px 10px; border-radius: 6px; background: var(--ink); color: var(--card);
  font-size: 13px; font-style: normal; white-space: pre-line; pointer-events: none;
}
.early::after { right: 0; }
.late::after { left: 0; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 20px; margin-bottom: 0; padding: 0; }
.legend li { list-style: none; font-size: 13px; }
.legend svg { width: 32px; height: 10px; margin-right: 6px; }

@media screen and (max-width: 760px) {
  body { padding: 14px 10px 32px; }
  nav { display: none; }
  .tiles, .pair { grid-auto-flow: row; }
  .tiles { gap: 8px; }
  section:not(#overview), #overview figure { padding: 14px 12px; }
  .tile { padding: 10px 12px; }
  .answer b { font-size: 26px; line-height: 1.25; }
  th, td { padding: 5px 4px; }
  .bars:not(.bridge) tr { display: flex; flex-wrap: wrap; border-bottom: 1px solid var(--rule); }
  .bars:not(.bridge) tr > * { flex: 1 1 0; padding: 3px 0; border: 0; }
  .bars:not(.bridge) tr > :nth-child(-n+2) { flex-basis: 50%; }
  .bars:not(.bridge) thead th:nth-child(-n+2) { display: none; }
  .bars:not(.bridge) tr > :nth-child(3) { text-align: left; }
  .bars:not(.bridge) .group th { padding-top: 14px; }
  #segment-table td { font-size: 12px; }
}
@media print {
  @page { margin: 14mm; }
  body { max-width: none; padding: 0; background: none; zoom: .72; }
  nav, details:not([open]) { display: none; }
  .scroll, details .scroll { max-height: none; overflow: visible; }
  section:not(#segments), #segment-table tbody, tr { break-inside: avoid; }
}
"""
