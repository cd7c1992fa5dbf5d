#include "audit/report/style.h"

const char report_style[] =
    /* Colours. */
    ":root{color-scheme:light dark;--page:#f4f5f7;--card:#fff;--ink:#171c26;--soft:#5d6779;"
    "--line:#e3e6eb;--bar:#e5edfd;--blue:#2f62d9;--amber:#f0a12b;--teal:#14a08d;--good:#0b7d4b}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#0f1218;--card:#181d26;--ink:#e8ebf1;"
    "--soft:#98a2b4;--line:#2a313e;--bar:#1f2d4d;--blue:#6490f5;--good:#4fd196}}\n"

    /* The page and its cards. */
    "*{box-sizing:border-box}\n"
    "body{margin:0 auto;max-width:1200px;padding:24px;background:var(--page);color:var(--ink);"
    "font:14px/1.5 Inter,system-ui,sans-serif}\n"
    "h1{margin:0;font-size:22px;letter-spacing:-.02em}h1 b{color:var(--blue)}\n"
    "h2{margin:0 0 2px;font-size:15px}h3{margin:0;font-size:14px}\n"
    "p{margin:0 0 6px;color:var(--soft);overflow-wrap:anywhere}\n"
    "main{display:flex;flex-wrap:wrap;gap:14px;margin:14px 0}\n"
    "section,.figures div{background:var(--card);border:1px solid var(--line);border-radius:10px;"
    "padding:14px 18px}\n"
    "section{flex:1 1 460px;min-width:0}.wide,.figures{flex-basis:100%}\n"
    "footer{font-size:12.5px}\n"

    /* Figures and findings. */
    ".figures{display:grid;grid-template-columns:repeat(auto-fit,minmax(160px,1fr));gap:14px}\n"
    ".figures strong{display:block;font-size:25px;line-height:1.3;letter-spacing:-.02em}\n"
    ".figures p{margin:0;font-size:12.5px}\n"
    ".advice{color:var(--ink);margin:8px 0 0}.warning{border-left:4px solid var(--amber)}\n"
    ".findings{display:grid;grid-template-columns:repeat(auto-fit,minmax(300px,1fr));gap:14px 24px;"
    "margin-top:8px}\n"
    "article{border-left:3px solid var(--amber);padding-left:12px}\n"
    "article p,article .advice{margin:2px 0 0;font-size:13px}\n"
    "h3 small{color:var(--soft);font-weight:400}\n"

    /* Tables. */
    ".scroll{overflow-x:auto}table{width:100%;border-collapse:collapse;font-size:13px}\n"
    "th{color:var(--soft);font-weight:500;font-size:12px}\n"
    "th,td{padding:4px 0 4px 12px;text-align:right;white-space:nowrap;"
    "font-variant-numeric:tabular-nums}td{border-top:1px solid var(--line)}\n"
    "tr>:first-child{width:100%;min-width:110px;padding-left:6px;text-align:left;"
    "white-space:normal;overflow-wrap:anywhere;font-variant-numeric:normal}\n"
    "td:first-child{background:linear-gradient(90deg,var(--bar) var(--share),transparent 0)}\n"
    "td span{unicode-bidi:isolate}em{color:var(--good);font:600 11px Inter,system-ui,sans-serif}\n"

    /* Charts and their keys. */
    "svg{display:block;width:100%;max-height:280px}svg text{fill:var(--soft);font-size:11px}\n"
    ".middle{text-anchor:middle}.end{text-anchor:end}.grid{stroke:var(--line)}\n"
    "svg .current{fill:var(--ink);font-weight:700}svg .best{fill:var(--good);font-weight:700}\n"
    ".unmarked{opacity:.5}rect{fill:var(--paint)}.unread{--paint:var(--page)}\n"
    ".selected,.calls{--paint:var(--blue)}.gap,.bytes{--paint:var(--amber)}\n"
    ".index{--paint:var(--teal)}.ahead{--paint:#9b72e8}.wasted{--paint:#e0524d}"
    ".unknown{--paint:#8391a9}\n"
    ".key{font-size:12px;margin:0}.key i{font-style:normal;margin-right:12px}\n"
    ".key i:before{content:'';display:inline-block;width:9px;height:9px;margin-right:5px;"
    "border-radius:2px;background:var(--paint)}\n";
