'use strict';

const { warn } = require('../errors');
const { until } = require('../time');
const { Fault, noRoute } = require('./faults');

// After a failover the old master takes writes for some seconds, and nothing in its replies shows that it has been
// replaced. So a request is routed only by a recent survey of the Sentinels. A busy client starts the next survey
// early enough that no request has to wait for it, and an idle client asks nothing.
const SURVEY_INTERVAL = 200;
const MAX_SURVEY_AGE = 500;
// A survey waits for a majority, because the first answer may be stale. It waits only so long after that answer.
const MAJORITY_WAIT = 200;
// While no Sentinel answers, we stay with the master that we know, and requests seldom wait for a survey.
const FIRST_ANSWER_WAIT = 1000;
const BLIND_PERIOD = 5000;
const ROSTER_INTERVAL = 2000;

/**
 * @typedef {import('./types').Address} Address
 * @typedef {import('./types').HostAddress} HostAddress
 * @typedef {{host: string, port: number, epoch: number}} View which master one Sentinel names
 *
 * @typedef {object} Survey
 * @property {number} startedAt
 * @property {number} asked how many Sentinels it asks
 * @property {number} failed how many of them have failed so far
 * @property {View[]} views of those that have answered so far
 */

/** The topology of a master that Sentinels watch. */
class Sentinel {
  #settings;
  #pool;
  /** @type {View | undefined} */
  #view;
  /** When the latest survey that agreed with the view began. */
  #confirmedAt = -Infinity;
  #masterHasFailed = false;
  /** @type {Map<string, HostAddress[]>} the other Sentinels that each one has told us of */
  #rosters = new Map();
  /** @type {Map<string, number>} when each may be asked for its roster again */
  #rosterDue = new Map();
  /** @type {Promise<void> | undefined} */
  #surveying;
  #surveyedAt = -Infinity;
  #trustedUntil = -Infinity;
  #hasWarned = false;

  /**
   * @param {import('./types').SentinelSettings} settings
   * @param {import('./pool').Pool} pool
   */
  constructor(settings, pool) {
    this.#settings = settings;
    this.#pool = pool;
  }

  prepare() {
    const now = performance.now();
    const mustWait = now >= this.#trustedUntil;
    if (!this.#surveying && (mustWait || now - this.#surveyedAt >= SURVEY_INTERVAL)) {
      this.#surveying = this.#survey().finally(() => { this.#surveying = undefined; });
      // Only those who wait for the survey need to hear that it failed.
      this.#surveying.catch(() => {});
    }
    return mustWait ? this.#surveying : undefined;
  }

  route() {
    const { host, port } = /** @type {View} */ (this.#view);
    return this.#settings.master(host, port);
  }

  routeSubscription() {
    return this.route();
  }

  /** @param {Address} address */
  includes(address) {
    return address.id === this.route().id;
  }

  /**
   * @param {Address} address
   * @param {Fault} fault
   */
  report(address, fault) {
    if (this.includes(address) && ['', 'READONLY'].includes(fault.code)) this.#masterHasFailed = true;
    return fault;
  }

  async #survey() {
    await this.#settings.load?.();
    const members = this.#members();
    /** @type {Survey} */
    const survey = { startedAt: performance.now(), asked: members.length, failed: 0, views: [] };
    this.#surveyedAt = survey.startedAt;
    let reachMajority = () => {};
    const majority = new Promise(resolve => { reachMajority = () => resolve(undefined); });
    // An answer that comes after the survey has ended still counts.
    const answers = members.map(async member => {
      try {
        survey.views.push(await this.#ask(member));
      } catch (error) {
        survey.failed++;
        throw error;
      } finally {
        if (survey.views.length > 0) this.#consider(survey);
        if (this.#view && votesFor(this.#view, survey.views) > survey.asked / 2) reachMajority();
      }
    });

    const first = Promise.any(answers).then(() => [], ({ errors }) => errors);
    const errors = await wait(first, this.#view ? FIRST_ANSWER_WAIT : Infinity) ?? [];
    if (survey.views.length > 0) {
      await wait(Promise.race([majority, Promise.allSettled(answers)]), MAJORITY_WAIT);
      this.#trustedUntil = survey.startedAt + MAX_SURVEY_AGE;
    } else if (this.#view) {
      this.#trustedUntil = performance.now() + BLIND_PERIOD;
      if (!this.#hasWarned) warn('no Sentinel answers, so a failover would go unnoticed');
      this.#hasWarned = true;
    } else {
      throw noRoute(errors);
    }
  }

  #members() {
    const all = [...this.#settings.seeds(), ...[...this.#rosters.values()].flat()];
    return [...new Map(all.map(member => [member.id, member])).values()];
  }

  /**
   * @param {HostAddress} member
   * @returns {Promise<View>}
   */
  async #ask(member) {
    const { service } = this.#settings;
    // During a failover the first reply has the new epoch with the old address, so the address comes from the second.
    const [state, address] = await Promise.all([
      this.#pool.ask(member, ['SENTINEL', 'MASTER', service]).catch(fault => {
        // A Sentinel that keeps its epoch from us counts as one that has none.
        if (fault.transient) throw fault;
        return [];
      }),
      this.#pool.ask(member, ['SENTINEL', 'GET-MASTER-ADDR-BY-NAME', service]),
    ]);
    if (!address) throw new Fault(new Error('the Sentinel knows no master of that name'), 'ERR');
    this.#readRosterIfDue(member);
    const [host, port] = address.map(String);
    return { host, port: Number(port), epoch: Number(fields(state).get('config-epoch') ?? 0) };
  }

  /**
   * Follows the highest epoch, and among equal epochs the most Sentinels.
   * @param {Survey} survey
   */
  #consider(survey) {
    const epoch = Math.max(...survey.views.map(view => view.epoch));
    const newest = survey.views.filter(view => view.epoch === epoch);
    const best = newest.reduce((leader, view) => votesFor(view, newest) > votesFor(leader, newest) ? view : leader);
    const current = this.#view;
    if (current && !this.#mayReplace(current, best, survey)) return;

    const former = current && !sameMaster(current, best) ? this.route() : undefined;
    [this.#view, this.#masterHasFailed] = [best, false];
    this.#confirmedAt = Math.max(this.#confirmedAt, survey.startedAt);
    if (former) this.#pool.find(former)?.abandon('the Sentinels have named another master');
  }

  /**
   * @param {View} current
   * @param {View} best
   * @param {Survey} survey
   */
  #mayReplace(current, best, { startedAt, asked, failed, views }) {
    if (best.epoch > current.epoch) return true;
    if (startedAt < this.#confirmedAt) return false;
    const votes = votesFor(best, views);
    // Some services have no epochs, so a majority of the live Sentinels decides.
    if (best.epoch === current.epoch) return votes > (asked - failed) / 2;
    // A lower epoch is nearly always a stale view. But Sentinels that were set up anew count from 0 again.
    return votes === asked || (votes > asked / 2 && this.#masterHasFailed && !sameMaster(current, best));
  }

  /**
   * Learns of the other Sentinels, so that the client outlives those that it was given.
   * @param {HostAddress} member
   */
  #readRosterIfDue(member) {
    const { service, peer } = this.#settings;
    if (!peer || performance.now() < (this.#rosterDue.get(member.id) ?? 0)) return;
    this.#rosterDue.set(member.id, performance.now() + ROSTER_INTERVAL);
    this.#pool.ask(member, ['SENTINEL', 'SENTINELS', service]).then((/** @type {Buffer[][]} */ reply) => {
      const live = reply.map(fields).filter(other => !other.get('flags')?.includes('s_down'));
      const peers = live.map(other => peer(String(other.get('ip')), Number(other.get('port'))));
      // The roster of a Sentinel that we no longer ask would keep its dead peers on our list for ever.
      for (const [id, due] of this.#rosterDue) if (due < performance.now() - ROSTER_INTERVAL) this.#rosters.delete(id);
      this.#rosters.set(member.id, [member, ...peers]);
    }).catch(fault => {
      if (!fault.transient) this.#rosterDue.set(member.id, Infinity);
    });
  }
}

/**
 * @param {View} one
 * @param {View} other
 */
const sameMaster = (one, other) => one.host === other.host && one.port === other.port;

/**
 * @param {View} view
 * @param {View[]} views
 */
const votesFor = (view, views) => views.filter(other => sameMaster(view, other)).length;

/**
 * Whoever waits for a survey keeps the process alive by a timer of their own.
 * @template T
 * @param {Promise<T>} promise
 * @param {number} ms
 */
const wait = (promise, ms) => until(promise, performance.now() + ms, undefined, { keepsProcess: false });

/**
 * Reads a reply in which names and values alternate.
 * @param {Buffer[]} reply
 */
function fields(reply) {
  return new Map(reply.flatMap((name, i) => i % 2 === 0 ? [[String(name), String(reply[i + 1])]] : []));
}

exports.Sentinel = Sentinel;
