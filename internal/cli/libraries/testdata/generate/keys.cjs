// Takes locks with redis-semaphore on the port in the first argument, and exits while it holds them.
const Redis = require("ioredis");
const { Mutex, Semaphore } = require("redis-semaphore");

const redis = new Redis(Number(process.argv[2]), "127.0.0.1");
Promise.all([new Mutex(redis, "import").acquire(), new Semaphore(redis, "uploads", 3).acquire()]).then(() => process.exit(0));
