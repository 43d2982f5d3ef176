/**
 * Locks for Spring Boot: a {@link io.github.lualock.Locker} bean on the application's Redis, and the annotation
 * {@link io.github.lualock.spring.Locked}.
 */
package io.github.lualock.spring;
