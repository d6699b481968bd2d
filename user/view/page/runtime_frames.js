// SPDX-License-Identifier: BSD-2-Clause
// Takes a runtime's own C frames out of the stacks that have frames of its language.
import { LANGUAGES } from "./profile.js";
/** @import { Profile } from "./profile.js" */

/** @param {Profile} profile */
export function hasRuntimeFrames({ functions }) {
  return (
    functions.some(({ kind }) => LANGUAGES.has(kind)) &&
    functions.some(({ kind }) => kind === "user")
  );
}

/**
 * The runtime is the file whose code called the outermost frame of the language. Its generated
 * stubs are in no file. Extensions, the C library and the kernel stay.
 * @param {Profile} profile @returns {Profile}
 */
export function withoutRuntimeFrames(profile) {
  const { frames, sampleCount } = profile;
  const isLanguage = frames.map(({ func }) => LANGUAGES.has(func.kind));
  const [stacks, starts] = [profile.stacks.slice(), profile.starts.slice()];

  for (let sample = 0, at = 0; sample < sampleCount; starts[++sample] = at) {
    const stack = profile.stacks.subarray(profile.starts[sample], profile.starts[sample + 1]);
    const first = stack.findIndex((frame) => isLanguage[frame]);
    const caller = stack.subarray(0, Math.max(first, 0)).findLast((frame) => frames[frame].module);
    const runtime = caller === undefined ? "" : frames[caller].module;
    for (const frame of stack) {
      const { func, module } = frames[frame];
      if (first < 0 || func.kind !== "user" || (module && module !== runtime)) stacks[at++] = frame;
    }
  }
  return Object.assign(Object.create(profile), { stacks, starts });
}
