package io.github.lualock.spring;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Collection;
import java.util.Map;
import java.util.Optional;
import org.springframework.core.convert.TypeDescriptor;
import org.springframework.expression.spel.support.StandardTypeConverter;
import org.springframework.util.ReflectionUtils;

/**
 * Turns the parts of a name into text, for SpEL. It refuses a part whose text would come from Object's own toString.
 * That text differs for each instance, so two callers would get different locks.
 */
final class StableText extends StandardTypeConverter {
    private static final TypeDescriptor STRING = TypeDescriptor.valueOf(String.class);

    String of(Object value) {
        return (String) convertValue(value, TypeDescriptor.forObject(value), STRING);
    }

    @Override
    public boolean canConvert(TypeDescriptor source, TypeDescriptor target) {
        return target.getType() == String.class || super.canConvert(source, target);
    }

    @Override
    public Object convertValue(Object value, TypeDescriptor source, TypeDescriptor target) {
        if (target.getType() != String.class || value == null) {
            return super.convertValue(value, source, target);
        }
        check(value);
        return super.canConvert(source, target) ? super.convertValue(value, source, target) : value.toString();
    }

    private static void check(Object value) {
        if (value == null) {
            return;
        }
        Method toString = ReflectionUtils.findMethod(value.getClass(), "toString");
        if (toString.getDeclaringClass() == Object.class) {
            throw new IllegalArgumentException(value.getClass().getTypeName() + " has no toString: name one of its properties");
        }
        if (value instanceof Collection<?> parts) {
            parts.forEach(StableText::check);
        } else if (value instanceof Map<?, ?> map) {
            check(map.keySet());
            check(map.values());
        } else if (value instanceof Optional<?> optional) {
            optional.ifPresent(StableText::check);
        } else if (value instanceof Record && Modifier.isFinal(toString.getModifiers())) {
            // The compiler's own toString for a record is final, and has the text of every component.
            ReflectionUtils.doWithFields(value.getClass(), field -> check(read(field, value)),
                    field -> !Modifier.isStatic(field.getModifiers()));
        }
    }

    private static Object read(Field field, Object owner) {
        return field.trySetAccessible() ? ReflectionUtils.getField(field, owner) : null;
    }
}
