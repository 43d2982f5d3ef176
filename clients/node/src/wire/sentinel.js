'use strict';

const { warn } = require('../errors');
const { until } = require('../time');
const { Fault, noRoute } = require('./faults');
const { Roster, fields } = require('./roster');

// After a failover the old master takes writes for some seconds, and nothing in its replies shows that it has been
// replaced. So a request is routed only by a recent survey of the Sentinels. A busy client starts the next survey
// early enough that no request has to wait for it, and an idle client asks nothing.
const SURVEY_INTERVAL = 200;
const MAX_SURVEY_AGE = 500;
// A survey waits for a majority, because the first answer may be stale. It waits at most this long after that answer.
const MAJORITY_WAIT = 200;
// A survey waits this long for its first answer. If none comes, we stay with the master that we know for the second
// period, during which no request waits for a survey.
const FIRST_ANSWER_WAIT = 1000;
const BLIND_PERIOD = 5000;

/**
 * @typedef {import('./types').Address} Address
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
  #roster;
  /** @type {View | undefined} */
  #view;
  /** When the latest survey that agreed with the view began. */
  #confirmedAt = -Infinity;
  #masterHasFailed = false;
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
    this.#roster = new Roster(settings, pool);
  }

  prepare() {
    if (!this.#isTrusted()) {
      // If the process is paused during a survey, its answers are old by the time that it ends.
      return this.#joinSurvey().then(() => this.#isTrusted() ? undefined : this.#joinSurvey());
    }
    // Only those who wait for a survey need to hear that it failed.
    if (!this.#surveying && performance.now() - this.#surveyedAt >= SURVEY_INTERVAL) this.#joinSurvey().catch(() => {});
    return undefined;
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

  #isTrusted() {
    return performance.now() < this.#trustedUntil;
  }

  #joinSurvey() {
    this.#surveying ??= this.#survey().finally(() => { this.#surveying = undefined; });
    return this.#surveying;
  }

  async #survey() {
    await this.#settings.load?.();
    const members = this.#roster.members();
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
    // If the event loop was blocked, the first wait can end with answers still unread. The second lets us read them.
    const errors = await wait(first, this.#view ? FIRST_ANSWER_WAIT : Infinity)
      ?? await wait(first, MAJORITY_WAIT) ?? [];
    if (survey.views.length > 0) {
      await wait(Promise.race([majority, Promise.allSettled(answers)]), MAJORITY_WAIT);
      this.#trustedUntil = survey.startedAt + MAX_SURVEY_AGE;
    } else if (this.#pool.clientIsClosed()) {
      throw new Error('the Redis client is closed');
    } else if (this.#view) {
      this.#trustedUntil = performance.now() + BLIND_PERIOD;
      if (!this.#hasWarned) warn('no Sentinel answers, so a failover would go unnoticed');
      this.#hasWarned = true;
    } else {
      throw noRoute(errors);
    }
  }

  /**
   * @param {import('./roster').Member} member
   * @returns {Promise<View>}
   */
  async #ask(member) {
    const { service } = this.#settings;
    // During a failover the first reply has the new epoch with the old address, so the address comes from the second.
    const [state, address] = await Promise.all([
      this.#pool.ask(member.address, ['SENTINEL', 'MASTER', service]).catch(fault => {
        // A Sentinel that refuses this command counts as having epoch 0.
        if (fault.transient) throw fault;
        return [];
      }),
      this.#pool.ask(member.address, ['SENTINEL', 'GET-MASTER-ADDR-BY-NAME', service]),
      this.#roster.verify(member),
    ]);
    if (!address) throw new Fault(new Error('the Sentinel knows no master of that name'), 'ERR');
    this.#roster.learnFrom(member);
    const [host, port] = address.map(String);
    return { host, port: Number(port), epoch: Number(fields(state)['config-epoch'] ?? 0) };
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
    // A lower epoch nearly always means a stale view. But Sentinels that were set up afresh count from 0 again. So we
    // believe it if all agree, or if a majority name another master and ours has failed.
    return votes === asked || (votes > asked / 2 && this.#masterHasFailed && !sameMaster(current, best));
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
 * Waits for the promise for at most ms. The timer does not keep the process alive, because each caller that waits for a
 * survey has a timer of its own that does.
 * @template T
 * @param {Promise<T>} promise
 * @param {number} ms
 */
const wait = (promise, ms) => until(promise, performance.now() + ms, undefined, { keepsProcess: false });

exports.Sentinel = Sentinel;
