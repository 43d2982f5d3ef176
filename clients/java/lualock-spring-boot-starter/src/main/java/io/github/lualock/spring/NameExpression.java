package io.github.lualock.spring;

import java.lang.reflect.Method;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.context.expression.BeanFactoryResolver;
import org.springframework.core.DefaultParameterNameDiscoverer;
import org.springframework.core.convert.TypeDescriptor;
import org.springframework.expression.BeanResolver;
import org.springframework.expression.ExpressionException;
import org.springframework.expression.PropertyAccessor;
import org.springframework.expression.TypeConverter;
import org.springframework.expression.spel.SpelCompilerMode;
import org.springframework.expression.spel.SpelParserConfiguration;
import org.springframework.expression.spel.standard.SpelExpression;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.expression.spel.support.ReflectivePropertyAccessor;
import org.springframework.expression.spel.support.StandardEvaluationContext;
import org.springframework.expression.spel.support.StandardTypeConverter;
import org.springframework.util.ReflectionUtils;

/** Works out a lock's name from a method's arguments. The arguments are values, and are never read as an expression. */
final class NameExpression {
    // A compiled expression would join its parts without the converter's checks.
    private static final SpelExpressionParser PARSER = new SpelExpressionParser(new SpelParserConfiguration(SpelCompilerMode.OFF, null));
    private static final TypeDescriptor TEXT = TypeDescriptor.valueOf(String.class);
    private static final TypeConverter CONVERTER = new StrictText();

    private final SpelExpression expression;
    // The position of the parameter that each variable stands for.
    private final Map<String, Integer> variables = new HashMap<>();
    private final BeanResolver beans;
    // They remember how each property is read, so every call shares them.
    private final List<PropertyAccessor> accessors = List.of(new ReflectivePropertyAccessor());

    /** Throws if the expression could never work on that method. */
    NameExpression(String source, Method method, BeanFactory beanFactory) {
        expression = PARSER.parseRaw(source);
        beans = new BeanFactoryResolver(beanFactory);
        for (int i = 0; i < method.getParameterCount(); i++) {
            variables.put("p" + i, i);
            variables.put("a" + i, i);
        }
        String[] names = new DefaultParameterNameDiscoverer().getParameterNames(method);
        for (int i = 0; names != null && i < names.length; i++) {
            variables.put(names[i], i);
        }
        new ExpressionCheck(method, variables, names != null, beanFactory).check(expression.getAST());
    }

    /** Returns a String or a byte[]. */
    Object evaluate(Object[] arguments) {
        StandardEvaluationContext context = new StandardEvaluationContext();
        context.setPropertyAccessors(accessors);
        context.setBeanResolver(beans);
        context.setTypeConverter(CONVERTER);
        variables.forEach((name, position) -> context.setVariable(name, arguments[position]));
        try {
            Object name = expression.getValue(context);
            return name instanceof byte[] ? name : CONVERTER.convertValue(name, TypeDescriptor.forObject(name), TEXT);
        } catch (ExpressionException | IllegalArgumentException e) {
            throw new IllegalArgumentException("@Locked(\"" + expression.getExpressionString() + "\") gives no name: " + e.getMessage(), e);
        }
    }

    /** SpEL turns each part of a name into text through this. */
    private static final class StrictText extends StandardTypeConverter {
        @Override
        public boolean canConvert(TypeDescriptor source, TypeDescriptor target) {
            return target.getType() == String.class || super.canConvert(source, target);
        }

        @Override
        public Object convertValue(Object value, TypeDescriptor source, TypeDescriptor target) {
            if (target.getType() != String.class) {
                return super.convertValue(value, source, target);
            }
            checkPart(value);
            return super.canConvert(source, target) ? super.convertValue(value, source, target) : value.toString();
        }

        private static void checkPart(Object value) {
            if (value == null) {
                throw new IllegalArgumentException("it is null, or a part of it is");
            }
            // Object's own toString differs for each instance, so no two callers would exclude each other.
            if (ReflectionUtils.findMethod(value.getClass(), "toString").getDeclaringClass() == Object.class) {
                throw new IllegalArgumentException(value.getClass().getTypeName() + " has no toString: name one of its properties");
            }
            if (value instanceof Collection<?> parts) {
                parts.forEach(StrictText::checkPart);
            }
        }
    }
}
