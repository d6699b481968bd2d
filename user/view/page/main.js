// SPDX-License-Identifier: BSD-2-Clause
const data = JSON.parse(document.getElementById("profile").textContent);
const names = new Set(data.frames.map(([name]) => data.strings[name]));
document.title = data.options.title;
document.getElementById("list").textContent = [...names].join("\n");
