'use strict';

const { Fault } = require('./faults');

const ROSTER_INTERVAL = 2000;

/**
 * @typedef {object} Member
 * @property {import('./types').HostAddress} address
 * @property {string} [runId] is set if another Sentinel has told us of this one
 */

/**
 * Knows which Sentinels to ask. It learns of others from those that answer, so that the client still works when all the
 * configured ones have gone.
 */
class Roster {
  #settings;
  #pool;
  /** @type {Map<string, {members: Member[], dueAt: number}>} what each Sentinel told us, and when to ask it again */
  #lists = new Map();
  /**
   * @type {Set<string>} the Sentinels that refuse to list their peers. We do not ask them again, because each refusal
   * adds to their ACL log.
   */
  #refusedList = new Set();
  /** @type {Set<string>} learnt members that could not show who they are */
  #unverified = new Set();

  /**
   * @param {import('./types').SentinelSettings} settings
   * @param {import('./pool').Pool} pool
   */
  constructor(settings, pool) {
    this.#settings = settings;
    this.#pool = pool;
  }

  /** @returns {Member[]} */
  members() {
    const learnt = [...this.#lists.values()].flatMap(list => list.members);
    const seeds = this.#settings.seeds().map(address => ({ address }));
    const all = [...learnt.filter(member => !this.#unverified.has(identity(member))), ...seeds];
    return [...new Map(all.map(member => [member.address.id, member])).values()];
  }

  /**
   * Rejects unless the member is the Sentinel that we were told of. Its address may since have been given to a Sentinel
   * of another deployment, whose master has the same name.
   * @param {Member} member
   */
  async verify(member) {
    if (member.runId === undefined) return;
    const runId = await this.#pool.ask(member.address, ['SENTINEL', 'MYID']).catch(fault => {
      if (fault.transient) throw fault;
    });
    if (String(runId) === member.runId) return;
    this.#unverified.add(identity(member));
    throw new Fault(new Error('a Sentinel is not the one that its peers know'));
  }

  /**
   * Asks a member that has just answered for its peers, unless that was done a moment ago.
   * @param {Member} member
   */
  learnFrom(member) {
    const { service, peer } = this.#settings;
    const { id } = member.address;
    const now = performance.now();
    const { members = [], dueAt = now } = this.#lists.get(id) ?? {};
    if (!peer || now < dueAt || this.#refusedList.has(id)) return;
    const list = { members, dueAt: now + ROSTER_INTERVAL };
    this.#lists.set(id, list);

    this.#pool.ask(member.address, ['SENTINEL', 'SENTINELS', service]).then((/** @type {Buffer[][]} */ reply) => {
      const live = reply.map(fields).filter(other => !other.flags?.includes('s_down'));
      const peers = live.map(({ ip, port, runid }) => ({ address: peer(String(ip), Number(port)), runId: `${runid}` }));
      list.members = [member, ...peers];
      // Forget the lists of Sentinels that have stopped answering. They would keep dead peers on the roster for ever.
      for (const [other, old] of this.#lists) if (old.dueAt < now - ROSTER_INTERVAL) this.#lists.delete(other);
    }).catch(fault => {
      if (!fault.transient) this.#refusedList.add(id);
    });
  }
}

/** @param {Member} member */
const identity = ({ address, runId }) => `${address.id} ${runId}`;

/**
 * Reads a Sentinel's reply in which names and values alternate.
 * @param {Buffer[]} reply
 * @returns {Record<string, string | undefined>}
 */
function fields(reply) {
  return Object.fromEntries(reply.flatMap((name, i) => i % 2 === 0 ? [[String(name), String(reply[i + 1])]] : []));
}

exports.Roster = Roster;
exports.fields = fields;
