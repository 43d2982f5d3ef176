'use strict';

/**
 * One request on one link, in the form of the Message that the link writes. It chooses between EVALSHA and EVAL.
 *
 * After a restart, every request in flight gets NOSCRIPT. The first of them sends the script's text. The others see
 * that the text has been sent since they were written, and try EVALSHA once more.
 */
class Call {
  #request;
  #link;
  #misses = 0;
  #loadsSeen = 0;

  /**
   * @param {import('./router').Request} request
   * @param {import('./link').Link} link
   * @param {boolean} asking
   */
  constructor(request, link, asking) {
    this.#request = request;
    this.#link = link;
    this.asking = asking;
    this.urgent = request.urgent ?? false;
    this.deadline = request.deadline;
    this.wanted = request.wanted;
  }

  encode() {
    const { script, keys, args } = this.#request;
    const command = this.#invoke(script, String(keys.length));
    for (const key of keys) command.push(key);
    for (const arg of args()) command.push(arg);
    return command;
  }

  /**
   * Notes the server's refusal, and tells whether to send the call again.
   * @param {import('./faults').Fault} fault
   */
  repeatsAfter({ code }) {
    // The address may lead to a new master by now, and only a new connection would get there.
    if (code === 'READONLY') this.#link.retire('the server has become a replica');
    return code === 'NOSCRIPT' && ++this.#misses <= 2;
  }

  /**
   * Returns the words that come before a script's keys.
   * @param {import('../scripts').Script} script
   * @param {string} keyCount
   * @returns {import('./types').Command}
   */
  #invoke(script, keyCount) {
    const { scriptLoads } = this.#link;
    const loads = scriptLoads.get(script) ?? 0;
    const inFull = this.#misses > 1 || (this.#misses === 1 && loads === this.#loadsSeen);
    this.#loadsSeen = loads;
    if (inFull) scriptLoads.set(script, loads + 1);
    return inFull ? ['EVAL', script.source, keyCount] : ['EVALSHA', script.sha, keyCount];
  }
}

exports.Call = Call;
